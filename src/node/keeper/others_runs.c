#include "node/keeper/others_runs.h"

#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/users.h"
#include "core/job/selector.h"
#include "node/machine/holdings.h"

enum {
    COMMAND_BYTES = 4096,
    SAMPLE_AGE_MS = 5000,
    SAMPLE_WAIT_MS = 1000
};

const char *run_kind_of_process(pid_t pid)
{
    AUTO(strings) words = {0};
    process_read_strings(pid, "cmdline", COMMAND_BYTES, &words);
    if (words.count < 2 || !text_equal(path_base(words.items[0]), "gpulot"))
        return NULL;
    return text_equal(words.items[1], "run")       ? "run"
           : text_equal(words.items[1], "jupyter") ? "notebook"
                                                   : NULL;
}

static int64_t born_ms(const struct process *process)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t booted_ms = wall_ms() - ((int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
    return booted_ms + process->born * 1000 / sysconf(_SC_CLK_TCK);
}

static void add_if_run(const struct holder *holder, struct runs *runs)
{
    pid_t pid = (pid_t)holder->owner.pid;
    struct process keeper;
    const char *kind = pid > 1 && holder->owner.uid != geteuid() ? run_kind_of_process(pid) : NULL;
    if (!kind || process_uid(pid) != holder->owner.uid || !process_read(pid, &keeper))
        return;
    int64_t began_ms = born_ms(&keeper);
    *LIST_ADD(runs) = (struct run){
        .id = run_id_make(pid, 0),
        .state = JOB_RUNNING,
        .name = text_copy(kind),
        .request = {.cpus = holder->holding.cpus, .mem_mib = holder->holding.mem_mib},
        .gpus = text_copy(""),
        .submitted_ms = began_ms,
        .outcome = {.started_ms = began_ms, .keeper_pid = pid, .keeper_born = keeper.born},
        .is_others = true,
        .others_uid = holder->owner.uid,
    };
}

static void add_claims_on_card(struct machine *machine, size_t card, struct runs *runs)
{
    AUTO(entries) claims = {0};
    const struct ledger *ledger = machine_card_claims(machine, card, &claims);
    if (!ledger)
        return;
    FOR_EACH(claim, &claims) {
        int64_t pid = ledger_claim_owner(ledger, claim).pid;
        FOR_EACH(run, runs) {
            if (run->outcome.keeper_pid != pid)
                continue;
            run->request.gpus++;
            run->request.gpu_mem_mib = claim->amount.whole ? 0 : claim->amount.mib;
            text_replace(&run->gpus,
                         text_format("%s%s%zu", run->gpus, *run->gpus ? "," : "", card));
        }
    }
}

static int by_id(const void *a, const void *b)
{
    return three_way(((const struct run *)a)->id, ((const struct run *)b)->id);
}

void others_runs_read(struct machine *machine, struct runs *runs)
{
    AUTO(holders) holders = {0};
    holders_read(machine, &holders);
    FOR_EACH(holder, &holders)
        add_if_run(holder, runs);
    if (runs->count) {
        qsort(runs->items, runs->count, sizeof *runs->items, by_id);
        machine_refresh(machine, SAMPLE_AGE_MS, SAMPLE_WAIT_MS);
    }
    for (size_t card = 0; runs->count && card < machine->sample.gpu_count; card++)
        if (!machine->sample.gpus[card].partitioned)
            add_claims_on_card(machine, card, runs);
    machine_close_cards(machine);
}
