#include "node/keeper/job_cgroups.h"

#include "base/file.h"
#include "core/job/units.h"

bool cgroup_add_process(const char *directory, pid_t pid, struct error *err)
{
    AUTO_FREE char *members = path_join(directory, "cgroup.procs");
    AUTO_FREE char *number = text_format("%d", pid);
    return file_write(members, number, strlen(number), 0, err);
}

void cgroups_read_words(const struct strings *directories, const char *name, struct strings *words)
{
    FOR_EACH(directory, directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        AUTO_FREE char *text = file_text(path);
        strings_split(words, or_empty(text), " \n");
    }
}

bool job_cgroups_are_gone(const struct launch *launch)
{
    FOR_EACH(directory, &launch->cgroups)
        if (!file_exists(*directory))
            return true;
    return false;
}

static bool had_oom_kill(const struct strings *directories)
{
    AUTO(strings) words = {0};
    cgroups_read_words(directories, "memory.events", &words);
    cgroups_read_words(directories, "memory.oom_control", &words);
    FOR_EACH(word, &words)
        if (text_equal(*word, "oom_kill") && !text_equal(word[1], "0"))
            return true;
    return false;
}

void job_cgroups_note_oom_kill(const struct launch *launch, struct outcome *outcome)
{
    /* A job can also hang until its time limit, waiting for the process that was killed. */
    bool has_own_end = outcome->state == JOB_DONE || outcome->state == JOB_FAILED;
    if (!(has_own_end || outcome->state == JOB_TIMEOUT) || !had_oom_kill(&launch->cgroups))
        return;
    int64_t mib = launch->spec.request.mem_mib;
    AUTO_FREE char *cause = text_format("ran out of host memory, of which it asked for %s (--mem)",
                                        mib ? size_label(mib).text : "none");
    if (outcome->state == JOB_TIMEOUT) {
        text_replace(&outcome->reason, text_format("%s, after it %s", outcome->reason, cause));
        return;
    }
    const char *detail = outcome->state == JOB_DONE ? ", and one of its processes was killed" : "";
    text_replace(&outcome->reason, text_format("%s%s", cause, detail));
    outcome->state = JOB_FAILED;
}
