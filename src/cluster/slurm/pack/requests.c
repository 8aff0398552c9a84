#include "cluster/slurm/pack/requests.h"

#include "cluster/slurm/pack/submit.h"

enum {
    CHUNKS_PER_ALLOCATION = 16, /* so that they finish at about the same time */
    USUAL_LARGEST_CHUNK = 100,
    MOST_CHUNKS = 30000, /* each may be two links to one file, of which ext4 allows 65,000 */
};

struct planning {
    struct plan *plan;
    const struct allocation_options *user;
    const struct script_needs *needs;
};

/* What the scripts need that an allocation of `type` could run. `*named` says whether any of them
 * asks for just that type. */
static struct type_needs needs_for_type(const struct planning *planning, const char *type,
                                        int64_t node_gpus, bool *named)
{
    struct type_needs sum = {0};
    *named = false;
    FOR_EACH(needs, &planning->needs->by_type) {
        const char *asked = partition_find_type(&planning->plan->partition, needs->gpu_type);
        bool is_own = text_equal(asked, type) || planning->user->asked.gpu_type;
        if (asked && !is_own)
            continue;
        struct type_needs part = *needs;
        if (!is_own) /* a script that names no type can wait for a larger node */
            part.most.gpus = smaller(part.most.gpus, node_gpus);
        type_needs_add(&sum, &part);
        *named |= is_own;
    }
    return sum;
}

/* Limits on one job, such as those of a QOS, show only in Slurm's verdict on a request. So this
 * halves the GPUs until Slurm has no objection. If that does not help, it returns the first. */
static char *shrink_until_possible(const struct planning *planning, struct allocation_basis basis,
                                   struct allocation_size *shape)
{
    char *objection = submit_find_objection(&shape->options);
    while (objection && planning->user->asked.request.gpus == UNSET && basis.node.gpus > 1) {
        AUTO(allocation_size) half = {0};
        AUTO(error) ignored = {0};
        basis.node.gpus /= 2;
        if (!allocation_size_choose(&half, planning->user, planning->needs, &basis, &ignored))
            break;
        AUTO_FREE char *again = submit_find_objection(&half.options);
        if (!again) {
            struct allocation_size whole = *shape;
            *shape = half;
            half = whole;
            text_replace(&objection, NULL);
        }
    }
    return objection;
}

/* Leaves in the request's `count` how many such allocations the scripts could fill. */
static bool add_request(const struct planning *planning, const char *type, struct error *err)
{
    struct plan *plan = planning->plan;
    struct allocation_basis basis = {type, partition_smallest_node(&plan->partition, type),
                                     .tasks = plan->tasks};
    bool named;
    basis.needs = needs_for_type(planning, type, basis.node.gpus, &named);
    AUTO(allocation_size) shape = {0};
    if (!basis.needs.cpus)
        return true;
    if (!allocation_size_choose(&shape, planning->user, planning->needs, &basis, err))
        return false;
    AUTO_FREE char *objection = shrink_until_possible(planning, basis, &shape);
    if (objection && named && !plan->objection)
        plan->objection = text_copy(objection);
    struct allocation_request *request = LIST_ADD(&plan->requests);
    request->gpu_type = text_copy(type);
    request->count = named ? shape.allocations : 0;
    strings_add_all(&request->options, shape.options.items);
    return true;
}

/* Takes from the type with the most, and of equals from the last, until few enough are left. */
static void limit_allocations(struct plan *plan, int64_t most)
{
    FOR_EACH(request, &plan->requests)
        plan->allocations += request->count;
    for (; plan->allocations > most; plan->allocations--) {
        struct allocation_request *largest = plan->requests.items;
        FOR_EACH(request, &plan->requests)
            if (request->count >= largest->count)
                largest = request;
        largest->count--;
    }
}

bool requests_plan(struct plan *plan, const struct allocation_options *user,
                   const struct script_needs *needs, struct error *err)
{
    struct planning planning = {plan, user, needs};
    if (!partition_query(&plan->partition, allocation_partition(user, needs), err))
        return false;
    AUTO(strings) types = {0};
    const char *chosen = user->asked.gpu_type;
    const char *known = partition_find_type(&plan->partition, chosen);
    if (chosen)
        strings_add(&types, known ? known : chosen);
    else if (plan->uses_gpus)
        partition_list_types(&plan->partition, &types);
    FOR_EACH(type, &types)
        if (!add_request(&planning, *type, err))
            return false;
    if (!chosen && !add_request(&planning, NULL, err))
        return false;
    limit_allocations(plan, smaller(user->most_allocations, plan->tasks));
    plan->excluded_nodes = text_copy(user->excluded_nodes);
    int64_t even = divide_up(plan->tasks, plan->allocations * CHUNKS_PER_ALLOCATION);
    plan->chunk_size =
        larger(smaller(even, USUAL_LARGEST_CHUNK), divide_up(plan->tasks, MOST_CHUNKS));
    return true;
}
