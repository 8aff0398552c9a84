/* The part of libpmix's interface that we call, as it has been since version 3. It is declared here
 * so that gpulot builds without the library. tests/mpi compares it with the real header. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PMIX_LIBRARY "libpmix.so.2"

enum {
    PMIX_OPERATION_SUCCEEDED = -157, /* done at once, so no callback follows */
    PMIX_SUCCESS = 0,
};

enum {
    PMIX_STRING = 3,
    PMIX_UINT16 = 13,
    PMIX_UINT32 = 14,
    PMIX_INFO = 24,
    PMIX_DATA_ARRAY = 39,
    PMIX_PROC_RANK = 40,
};

typedef struct {
    char nspace[256];
    uint32_t rank;
} pmix_proc_t;

typedef struct {
    uint16_t type;
    size_t size;
    void *array;
} pmix_data_array_t;

typedef struct {
    uint16_t type;
    union {
        const char *string;
        uint16_t uint16;
        uint32_t uint32;
        pmix_data_array_t *darray;
        void *largest[3];
    } data;
} pmix_value_t;

typedef struct {
    char key[512];
    uint32_t flags;
    pmix_value_t value;
} pmix_info_t;

typedef void (*pmix_op_cbfunc_t)(int status, void *context);
typedef void (*pmix_modex_cbfunc_t)(int status, const char *data, size_t size, void *context,
                                    void (*release)(void *), void *release_context);

typedef struct {
    int (*client_connected)(const pmix_proc_t *, void *, pmix_op_cbfunc_t, void *);
    int (*client_finalized)(const pmix_proc_t *, void *, pmix_op_cbfunc_t, void *);
    int (*abort)(const pmix_proc_t *, void *, int, const char *, pmix_proc_t *, size_t,
                 pmix_op_cbfunc_t, void *);
    int (*fence_nb)(const pmix_proc_t *, size_t, const pmix_info_t *, size_t, char *, size_t,
                    pmix_modex_cbfunc_t, void *);
    void *others[124]; /* each version has added some */
} pmix_server_module_t;

const char *PMIx_Get_version(void);
const char *PMIx_Error_string(int status);
int PMIx_generate_regex(const char *hosts, char **regex);
int PMIx_generate_ppn(const char *ranks, char **regex);
int PMIx_server_init(pmix_server_module_t *module, pmix_info_t *info, size_t count);
int PMIx_server_finalize(void);
int PMIx_server_register_nspace(const char *nspace, int local_count, pmix_info_t *info,
                                size_t count, pmix_op_cbfunc_t done, void *context);
int PMIx_server_register_client(const pmix_proc_t *proc, uid_t uid, gid_t gid, void *object,
                                pmix_op_cbfunc_t done, void *context);
int PMIx_server_setup_fork(const pmix_proc_t *proc, char ***env);
