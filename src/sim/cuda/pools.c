#include "sim/cuda/pools.h"

#include <stdlib.h>

#define STEP (32 * MIB)

/* Never freed: its allocations may outlive it. */
struct CUmemPoolHandle_st {
    const struct card *card; /* NULL for host memory */
    uint64_t reserved, used, threshold;
    uint64_t busy; /* the most that was used since the last synchronization */
    bool managed;  /* NVML shows such memory under no process */
    struct location_pools *home;
    CUmemoryPool next;
};

struct piece {
    CUdeviceptr address;
    size_t bytes;
    CUmemoryPool pool;
    LIST_ENTRY(piece) others;
};

static struct CUmemPoolHandle_st graph_pools[MOST_CARDS];

/* The pools of one location and one type of memory. */
struct location_pools {
    struct CUmemPoolHandle_st standard;
    CUmemoryPool current;
    int place;
};

enum {
    ON_HOST = MOST_CARDS,
    NOWHERE, /* for managed memory with no preferred location */
    LOCATIONS
};

static struct location_pools locations[LOCATIONS][2]; /* pinned, and then managed */

static CUmemoryPool pools;
static LIST_HEAD(, piece) pieces;

static void add_pool(CUmemoryPool pool, const struct card *card, uint64_t threshold)
{
    *pool = (struct CUmemPoolHandle_st){card, .threshold = threshold, .next = pools};
    pools = pool;
}

/* An index of `locations`, or -1 if there is no such memory. */
static int place_of(const CUmemLocation *location, CUmemAllocationType type)
{
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    if (!location || (!managed && type != CU_MEM_ALLOCATION_TYPE_PINNED))
        return -1;
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        return device_card(location->id) ? location->id : -1;
    if (location->type == CU_MEM_LOCATION_TYPE_NONE)
        return managed ? NOWHERE : -1;
    return ON_HOST;
}

static struct location_pools *pools_at(const CUmemLocation *location, CUmemAllocationType type)
{
    int place = place_of(location, type);
    if (place < 0)
        return NULL;
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    struct location_pools *own = &locations[place][managed];
    if (!own->current) {
        add_pool(&own->standard, device_card(place), 0);
        own->standard.managed = managed;
        own->standard.home = own;
        own->current = &own->standard;
        own->place = place;
    }
    return own;
}

static struct location_pools *pools_of(CUdevice device)
{
    return pools_at(&(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device},
                    CU_MEM_ALLOCATION_TYPE_PINNED);
}

/* Enters the driver and declares `own`, or returns if there is no such device. */
#define ENTER_DEVICE(device)                       \
    ENTER();                                       \
    struct location_pools *own = pools_of(device); \
    TRY(own ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE)

#define ENTER_LOCATION(location, type, pool)               \
    ENTER();                                               \
    struct location_pools *own = pools_at(location, type); \
    TRY(own && (pool) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

CUmemoryPool pool_for_graphs(CUdevice device)
{
    if (!graph_pools[device].card)
        add_pool(&graph_pools[device], device_card(device), UINT64_MAX);
    return &graph_pools[device];
}

static uint64_t in_steps(uint64_t bytes)
{
    return (bytes + STEP - 1) / STEP * STEP;
}

CUresult pool_make_room(CUmemoryPool pool, size_t bytes)
{
    if (bytes > SIZE_MAX / 2)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t needed = in_steps(pool->used + bytes);
    if (needed <= pool->reserved)
        return CUDA_SUCCESS;
    if (pool->card && !card_charge(pool->card, needed - pool->reserved, !pool->managed))
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->reserved = needed;
    return CUDA_SUCCESS;
}

CUresult pool_hand_out(CUmemoryPool pool, CUdeviceptr address, size_t bytes)
{
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *piece = (struct piece){address, bytes, pool};
    LIST_INSERT_HEAD(&pieces, piece, others);
    pool->used += bytes;
    if (pool->used > pool->busy)
        pool->busy = pool->used;
    return CUDA_SUCCESS;
}

static struct piece *find_piece(CUdeviceptr address)
{
    struct piece *piece = LIST_FIRST(&pieces);
    while (piece && piece->address != address)
        piece = LIST_NEXT(piece, others);
    return piece;
}

bool pool_has_handed_out(CUdeviceptr address)
{
    return find_piece(address) != NULL;
}

CUmemoryPool pool_of_device(CUdevice device)
{
    return pools_of(device)->current;
}

CUresult pool_allocate(CUmemoryPool pool, CUdevice device, size_t bytes, CUdeviceptr *address)
{
    /* Managed memory that prefers no card moves to the one that uses it. */
    if (pool->managed && !pool->reserved) {
        int place = pool->home->place;
        pool->card = resident_card(device_card(place < ON_HOST ? place : device), true);
    }
    TRY(pool_make_room(pool, bytes));
    *address = addresses_take(bytes);
    return pool_hand_out(pool, *address, bytes);
}

bool pool_take_back(CUdeviceptr address)
{
    struct piece *piece = find_piece(address);
    if (!piece)
        return false;
    piece->pool->used -= piece->bytes;
    LIST_REMOVE(piece, others);
    free(piece);
    return true;
}

static void trim(CUmemoryPool pool, uint64_t keep_bytes)
{
    uint64_t kept = keep_bytes > pool->busy ? keep_bytes : pool->busy;
    if (kept >= pool->reserved)
        return;
    if (pool->card)
        card_refund(pool->card, pool->reserved - in_steps(kept), !pool->managed);
    pool->reserved = in_steps(kept);
}

void pools_synchronize(void)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next) {
        pool->busy = pool->used;
        trim(pool, pool->threshold);
    }
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER_DEVICE(device);
    *pool = &own->standard;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER_DEVICE(device);
    *pool = own->current;
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type)
{
    ENTER_LOCATION(location, type, pool);
    *pool = &own->standard;
    return CUDA_SUCCESS;
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    ENTER_LOCATION(location, type, pool);
    *pool = own->current;
    return CUDA_SUCCESS;
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    ENTER_LOCATION(location, type, pool);
    if (pool->home != own)
        return CUDA_ERROR_INVALID_VALUE;
    own->current = pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    ENTER_DEVICE(device);
    return cuMemSetMemPool(&(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device},
                           CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    TRY(properties ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    ENTER_LOCATION(&properties->location, properties->allocType, pool);
    if (own->standard.managed && (properties->maxSize || properties->handleTypes))
        return CUDA_ERROR_INVALID_VALUE;
    *pool = malloc(sizeof **pool);
    if (!*pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    add_pool(*pool, own->standard.card, 0);
    (*pool)->managed = own->standard.managed;
    (*pool)->home = own;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    if (!pool || pool == &pool->home->standard)
        return CUDA_ERROR_INVALID_VALUE;
    if (pool->home->current == pool)
        pool->home->current = &pool->home->standard;
    pool->threshold = 0;
    trim(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    ENTER();
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    trim(pool, keep_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    if (pool && value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(cuuint64_t *)value = pool->threshold;
    else if (pool && value && attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->reserved;
    else if (pool && value && attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->used;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    if (!pool || !value || attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_INVALID_VALUE;
    pool->threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER_DEVICE(device);
    return cuMemPoolGetAttribute(pool_for_graphs(device),
                                 attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT
                                     ? CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
                                     : CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
                                 value);
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER_DEVICE(device);
    trim(pool_for_graphs(device), 0);
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, 11020);
REGISTER_PROC(cuDeviceGetMemPool, cuDeviceGetMemPool, 11020);
REGISTER_PROC(cuDeviceSetMemPool, cuDeviceSetMemPool, 11020);
REGISTER_PROC(cuMemGetDefaultMemPool, cuMemGetDefaultMemPool, 13000);
REGISTER_PROC(cuMemGetMemPool, cuMemGetMemPool, 13000);
REGISTER_PROC(cuMemSetMemPool, cuMemSetMemPool, 13000);
REGISTER_PROC(cuMemPoolCreate, cuMemPoolCreate, 11020);
REGISTER_PROC(cuMemPoolDestroy, cuMemPoolDestroy, 11020);
REGISTER_PROC(cuMemPoolTrimTo, cuMemPoolTrimTo, 11020);
REGISTER_PROC(cuMemPoolGetAttribute, cuMemPoolGetAttribute, 11020);
REGISTER_PROC(cuMemPoolSetAttribute, cuMemPoolSetAttribute, 11020);
REGISTER_PROC(cuDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute, 11040);
REGISTER_PROC(cuDeviceGraphMemTrim, cuDeviceGraphMemTrim, 11040);
