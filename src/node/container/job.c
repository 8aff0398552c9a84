#include "node/container/job.h"

#include "base/file.h"
#include "cap/count.h"

bool container_job_open_counts(struct container_job *job, const char *count_path)
{
    AUTO_FREE char *lots = text_copy(or_empty(getenv(COUNT_VARIABLE)));
    for (char *rest = lots, *file; (file = count_next_path(&rest));)
        if (file_exists(file))
            strings_add(&job->count_files, file);
    job->count = allocate(1, sizeof *job->count);
    return count_open(job->count, count_path);
}

void container_job_free(struct container_job *job)
{
    if (job->count && job->count->file)
        count_close(job->count);
    free(job->count);
    strings_free(&job->nodes);
    strings_free(&job->other_nodes);
    strings_free(&job->count_files);
    free(job->device_dir);
    free(job->indexes);
    free(job->label);
    free(job->inside);
    free(job->library);
    free(job->preload_file);
}
