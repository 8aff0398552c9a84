/* Tells the keeper when the driver fails an allocation for which the lot had room. The keeper finds
 * out who has the card's memory, and it is the keeper that writes to the job's log. */
#include "cap/budget.h"

/* By the driver's own figure; -1 unless this thread has a context on the device. */
static int64_t free_bytes_on(CUdevice device)
{
    CUdevice current;
    size_t free_bytes, total_bytes;
    bool known = DRIVER(cuCtxGetDevice, &current) == CUDA_SUCCESS && current == device &&
                 DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes) == CUDA_SUCCESS;
    return known ? (int64_t)free_bytes : -1;
}

static bool post_denial(const struct share *share, int64_t asked_bytes, int64_t free_bytes)
{
    struct count_denial *denial = &share->lot->count.file->denial;
    uint32_t empty = DENIAL_NONE;
    if (!atomic_compare_exchange_strong(&denial->state, &empty, DENIAL_BEING_WRITTEN))
        return false;
    denial->gpu = (uint32_t)share->place;
    denial->asked_bytes = asked_bytes;
    denial->held_bytes = count_bytes(share->gpu, share_usage(share).held);
    denial->free_bytes = free_bytes;
    denial->at_us = cap_now_us();
    denial->state = DENIAL_POSTED;
    return true;
}

void budget_report_denial(const struct reservation *reservation, CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY || reservation->bytes <= 0)
        return;
    struct account *account = account_of(reservation->device);
    int64_t free_bytes = free_bytes_on(reservation->device);
    /* Waiting keeps this process from exiting, and so ending its job, before the keeper looks. */
    FOR_EACH_SHARE(share, account)
        if (post_denial(share, reservation->bytes, free_bytes))
            lot_measure(share->lot);
}
