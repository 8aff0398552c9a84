/* A client of Slurm's libpmi2. Each task prints its rank, the size, what the next task has put, the
 * node attribute of task 0, and where the tasks are. */

#include <slurm/pmi2.h>
#include <stdio.h>

int main(void)
{
    int spawned, size, rank, application, found, length;
    char job[256], key[32], text[32], next[32], shared[32], mapping[64];
    if (PMI2_Init(&spawned, &size, &rank, &application) || PMI2_Job_GetId(job, sizeof job))
        return 1;
    if ((rank == 0 && PMI2_Info_PutNodeAttr("shared", "from-0")) ||
        PMI2_Info_GetNodeAttr("shared", shared, sizeof shared, &found, 1))
        return 2;
    snprintf(key, sizeof key, "key-%d", rank);
    snprintf(text, sizeof text, "text=%d", rank);
    if (PMI2_KVS_Put(key, text) || PMI2_KVS_Fence())
        return 3;
    snprintf(key, sizeof key, "key-%d", (rank + 1) % size);
    if (PMI2_KVS_Get(job, PMI2_ID_NULL, key, next, sizeof next, &length) ||
        PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found))
        return 4;
    printf("%d/%d %s %s %s\n", rank, size, next, shared, mapping);
    return PMI2_Finalize();
}
