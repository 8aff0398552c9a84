/* Graphs of allocations and frees, on one device, run in the order in which they were added. */

#include <stdlib.h>

#include "sim/cuda/pools.h"
#include "sim/cuda/streams.h"

struct CUgraphNode_st {
    CUgraphNodeType type;
    CUDA_MEM_ALLOC_NODE_PARAMS memory;
    bool freed;  /* a later node frees this allocation */
    bool reused; /* and a still later one has its address */
    STAILQ_ENTRY(CUgraphNode_st) others;
};

struct CUgraph_st {
    STAILQ_HEAD(, CUgraphNode_st) nodes;
    CUdevice device;
    size_t bytes; /* that a launch needs */
    unsigned references;
};

struct CUgraphExec_st {
    CUgraph graph;
};

#define FOR_EACH_NODE(name, graph)                                  \
    for (CUgraphNode(name) = STAILQ_FIRST(&(graph)->nodes); (name); \
         (name) = STAILQ_NEXT(name, others))

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER();
    if (!graph || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *graph = calloc(1, sizeof **graph);
    if (!*graph)
        return CUDA_ERROR_OUT_OF_MEMORY;
    STAILQ_INIT(&(*graph)->nodes);
    (*graph)->references = 1;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (--graph->references)
        return CUDA_SUCCESS;
    for (CUgraphNode node = STAILQ_FIRST(&graph->nodes), next; node; node = next) {
        next = STAILQ_NEXT(node, others);
        free(node);
    }
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult add_node(CUgraphNode *node, CUgraph graph, struct CUgraphNode_st contents)
{
    *node = malloc(sizeof **node);
    if (!*node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    **node = contents;
    STAILQ_INSERT_TAIL(&graph->nodes, *node, others);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t after_count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    (void)after, (void)after_count;
    ENTER();
    if (!node || !graph || !parameters || !parameters->bytesize ||
        !device_card(parameters->poolProps.location.id))
        return CUDA_ERROR_INVALID_VALUE;
    graph->device = parameters->poolProps.location.id;
    parameters->dptr = 0;
    FOR_EACH_NODE(earlier, graph) {
        if (!parameters->dptr && earlier->freed && !earlier->reused &&
            earlier->memory.bytesize == parameters->bytesize) {
            earlier->reused = true;
            parameters->dptr = earlier->memory.dptr;
        }
    }
    if (!parameters->dptr) {
        parameters->dptr = addresses_take(parameters->bytesize);
        graph->bytes += parameters->bytesize;
    }
    return add_node(node, graph,
                    (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_MEM_ALLOC, *parameters});
}

static bool is_kept(CUgraphNode node)
{
    return node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !node->freed;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               size_t after_count, CUdeviceptr address)
{
    (void)after, (void)after_count;
    ENTER();
    if (!node || !graph)
        return CUDA_ERROR_INVALID_VALUE;
    FOR_EACH_NODE(earlier, graph) {
        if (is_kept(earlier) && earlier->memory.dptr == address) {
            earlier->freed = true;
            return add_node(node, graph, (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_MEM_FREE});
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    if (!graph || !count)
        return CUDA_ERROR_INVALID_VALUE;
    size_t found = 0;
    FOR_EACH_NODE(node, graph) {
        if (nodes && found == *count)
            break;
        if (nodes)
            nodes[found] = node;
        found++;
    }
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    if (!node || !type)
        return CUDA_ERROR_INVALID_VALUE;
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    if (!node || !parameters || node->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        return CUDA_ERROR_INVALID_VALUE;
    *parameters = node->memory;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *runnable, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    ENTER();
    if (!runnable || !graph)
        return CUDA_ERROR_INVALID_VALUE;
    *runnable = malloc(sizeof **runnable);
    if (!*runnable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*runnable)->graph = graph;
    graph->references++;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *runnable, CUgraph graph, CUgraphNode *bad_node, char *log,
                            size_t log_size)
{
    (void)bad_node, (void)log, (void)log_size;
    return cuGraphInstantiateWithFlags(runnable, graph, 0);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *runnable, CUgraph graph, CUgraphNode *bad_node,
                               char *log, size_t log_size)
{
    return cuGraphInstantiate(runnable, graph, bad_node, log, log_size);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *runnable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    return parameters ? cuGraphInstantiateWithFlags(runnable, graph, 0) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphExecDestroy(CUgraphExec runnable)
{
    TRY(runnable ? cuGraphDestroy(runnable->graph) : CUDA_ERROR_INVALID_VALUE);
    free(runnable);
    return CUDA_SUCCESS;
}

/* A graph cannot run again until what it left allocated has been freed. */
static bool has_leftovers(CUgraph graph)
{
    FOR_EACH_NODE(node, graph)
        if (is_kept(node) && pool_has_handed_out(node->memory.dptr))
            return true;
    return false;
}

CUresult cuGraphUpload(CUgraphExec runnable, CUstream stream)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(runnable ? stream_resolve(stream, &resolved) : CUDA_ERROR_INVALID_VALUE);
    CUgraph graph = runnable->graph;
    return has_leftovers(graph) ? CUDA_SUCCESS
                                : pool_make_room(pool_for_graphs(graph->device), graph->bytes);
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream)
{
    ENTER();
    TRY(cuGraphUpload(runnable, stream));
    CUgraph graph = runnable->graph;
    if (has_leftovers(graph))
        return CUDA_ERROR_INVALID_VALUE;
    FOR_EACH_NODE(node, graph)
        if (is_kept(node))
            TRY(pool_hand_out(pool_for_graphs(graph->device), node->memory.dptr,
                              node->memory.bytesize));
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuGraphCreate, cuGraphCreate, 10000);
REGISTER_PROC(cuGraphDestroy, cuGraphDestroy, 10000);
REGISTER_PROC(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode, 11040);
REGISTER_PROC(cuGraphAddMemFreeNode, cuGraphAddMemFreeNode, 11040);
REGISTER_PROC(cuGraphGetNodes, cuGraphGetNodes, 10000);
REGISTER_PROC(cuGraphNodeGetType, cuGraphNodeGetType, 10000);
REGISTER_PROC(cuGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams, 11040);
REGISTER_PROC(cuGraphInstantiate, cuGraphInstantiate, 10000);
REGISTER_PROC(cuGraphInstantiate, cuGraphInstantiate_v2, 11000);
REGISTER_PROC(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040);
REGISTER_PROC(cuGraphExecDestroy, cuGraphExecDestroy, 10000);
WITH_PER_THREAD(cuGraphInstantiateWithParams, 12000,
                (CUgraphExec * runnable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
                (runnable, graph, parameters));
WITH_PER_THREAD(cuGraphUpload, 11010, (CUgraphExec runnable, CUstream stream), (runnable, stream));
WITH_PER_THREAD(cuGraphLaunch, 10000, (CUgraphExec runnable, CUstream stream), (runnable, stream));
