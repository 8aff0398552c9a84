/* Prints what gpulot relies on in libpmix's interface, under the header that is given with
 * -include. */

#include <stddef.h>
#include <stdio.h>

#define SHOW(number) printf("%s = %ld\n", #number, (long)(number))

int main(void)
{
    SHOW(PMIX_OPERATION_SUCCEEDED), SHOW(PMIX_SUCCESS), SHOW(PMIX_STRING), SHOW(PMIX_UINT16);
    SHOW(PMIX_UINT32), SHOW(PMIX_INFO), SHOW(PMIX_DATA_ARRAY), SHOW(PMIX_PROC_RANK);
    SHOW(sizeof(pmix_proc_t)), SHOW(offsetof(pmix_proc_t, rank));
    SHOW(sizeof(pmix_data_array_t)), SHOW(offsetof(pmix_data_array_t, array));
    SHOW(sizeof(pmix_info_t)), SHOW(offsetof(pmix_info_t, value));
    SHOW(offsetof(pmix_value_t, data)), SHOW(offsetof(pmix_server_module_t, abort));
    SHOW(offsetof(pmix_server_module_t, fence_nb));
    return 0;
}
