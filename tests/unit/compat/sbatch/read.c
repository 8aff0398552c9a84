#include <time.h>

#include "base/env.h"
#include "reading.h"

struct example {
    const char *options, *expected;
};

static void expect(struct reading reading, const char *what, const char *expected)
{
    AUTO_FREE char *summary = summary_of(&reading);
    reading_free(&reading);
    if (!text_equal(summary, expected))
        fail_msg("%s: '%s', not '%s'", what, summary, expected);
}

static void expect_all(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect(read_options(examples[i].options), examples[i].options, examples[i].expected);
}

static void expect_error(struct sbatch_input input, const char *part)
{
    AUTO(reading) reading = read_input(input);
    assert_contains(reading.err.message, part);
}

TEST(follows_slurms_rules_for_words)
{
    static const struct example examples[] = {
        {"-Jx", "name=x"},
        {"-J x", "name=x"},
        {"--job-name x", "name=x"},
        {"--job x", "name=x"},
        {"-HJx", "name=x hold=1"},
        {"-J 'a b'", "name=a b"},
        {"-J \"a # b\" # c", "name=a # b"},
        {"-J a#b", "name=a"},
        {"-J a\\#b", "name=a#b"},
        {"-J $USER", "name=$USER"},
        {"-J a\n#SBATCH -J b", "name=b"},
        {"-J a\n##SBATCH -J b\n# SBATCH -J c\n #SBATCH -J d", "name=a"},
        {"-J a\n\n  \n# comment\n#SBATCH -c 2", "name=a cpus=2"},
        {"-J a\ndate\n#SBATCH -c 2", "name=a"},
        {"--tasks-per-node=3\t-t 5", "cpus=3 time=300"},
        {"--requeue --no-requeue", ""},
        {"--no-requeue --requeue", "requeue=1"},
    };
    expect_all(examples, COUNT(examples));
}

TEST(counts_gpus_cpus_and_memory)
{
    static const struct example examples[] = {
        {"--gres=gpu", "gpus=1"},
        {"--gres=gpu:2", "gpus=2"},
        {"--gres=gpu:0", "gpus=0"},
        {"--gres=none", "gpus=0"},
        {"--gres=gpu:a100", "gpus=1 type=a100"},
        {"--gres=gpu:2080ti:2", "gpus=2 type=2080ti"},
        {"--gres=gpu:1,lscratch:10", "gpus=1"},
        {"-G 3", "gpus=3"},
        {"--gpus-per-node=v100:2", "gpus=2 type=v100"},
        {"-n 2 --gpus-per-task=2", "gpus=4 cpus=2"},
        {"-G 4 --gpus-per-task=2", "gpus=4 cpus=2"},
        {"-G 2 --ntasks-per-gpu=3", "gpus=2 cpus=6"},
        {"--tres-per-task=cpu=4,gres/gpu=1 -n 2", "gpus=2 cpus=8"},
        {"--gres=shard:3", "gpus=1 share=3072"},
        {"--gres=mps:25", "gpus=1 share=2000"},
        {"--gres=gpumem:2G", "gpus=1 share=2048"},
        {"--gres=gpu:2,gpumem:4G", "gpus=2 share=4096"},
        {"--gres=gpu:1\n#GPULOT --gpu-mem 2G", "gpus=1 share=2048"},
        {"-n 3 -c 2 --mem-per-cpu=1G", "cpus=6 mem=6144"},
        {"-G 2 --cpus-per-gpu=3 --mem-per-gpu=1G", "gpus=2 cpus=6 mem=2048"},
        {"--mem=0", "mem=64000"},
        {"--exclusive", "gpus=4 cpus=16"},
        {"-N 1-4", ""},
        {"-n 40 -O", "cpus=1"},
    };
    expect_all(examples, COUNT(examples));
}

TEST(reads_times_and_dependencies)
{
    static const struct example examples[] = {
        {"-t 90", "time=5400"},
        {"-t 1:01", "time=120"},
        {"-t 1:02:00", "time=3720"},
        {"-t 1-2", "time=93600"},
        {"-t 1-2:03", "time=93780"},
        {"-t 1-02:03:00", "time=93780"},
        {"-t UNLIMITED", "time=0"},
        {"-b now+90", "begin=90"},
        {"-b now+2hours", "begin=7200"},
        {"-b 13:30", "begin=5400"},
        {"-b 11:00", "begin=82800"},
        {"-b 1:30pm", "begin=5400"},
        {"-b tomorrow", "begin=43200"},
        {"-b 2030-01-02T12:00:01", "begin=86401"},
        {"-d afterok:7:8", "ok=7_* ok=8_*"},
        {"-d afterany:7_2,singleton", "any=7_2 namesakes="},
        {"-d afternotok:7?after:8+2", "notok=7_* start=8_* delay=120 any_one=1"},
        {"-d aftercorr:7", "corr=7_*"},
        {"-d 7", "any=7_*"},
        {"--signal=B:TERM@120", "signal=B:15@120"},
        {"--signal=sigint", "signal=2@60"},
        {"--nice=5", "priority=-5"},
        {"-a 1-9:2%2 --open-mode=append", "array=1-9:2%2 open=1"},
    };
    setenv("TZ", "UTC", 1);
    tzset();
    expect_all(examples, COUNT(examples));
}

TEST(an_error_names_the_line_and_the_cause)
{
    static const struct example examples[] = {
        {"--cpus-per-tsk=2", "job.sh:2: sbatch has no option --cpus-per-tsk; did you mean "
                             "--cpus-per-task?"},
        {"-J a\n\n#SBATCH -N 2", "job.sh:4: --nodes: the job needs 2 nodes"},
        {"-n 8 --ntasks-per-node=4", "needs 2 nodes"},
        {"--gpu-mem=2G", "#GPULOT --gpu-mem"},
        {"--mps", "job.sh:2: sbatch has no option --mps; write it on a #GPULOT line"},
        {"--max-per-gpu=2", "no option --max-per-gpu; write it on a #GPULOT line"},
        {"--me=1G", "--me could be --mem or"},
        {"-t", "--time needs a value"},
        {"-t soon", "job.sh:2: --time: 'soon' is not a time"},
        {"--hold=yes", "takes no value"},
        {"-J my job", "'job' is not an option"},
        {"-J 'open", "never closed"},
        {"--mem=1.5G", "write 1536M"},
        {"--mem=1G --mem-per-cpu=1G", "cannot be combined with --mem"},
        {"--gres=gpus:2", "write it like gpu:2"},
        {"--gres=gpu:1,shard:1", "both whole GPUs and a share"},
        {"--gres=gpu:65", "from 0 to 64"},
        {"-a 5-1", "is not an array"},
        {"-a 0-3999999", "limit of 1000000 tasks"},
        {"-d afterok:", "is not a dependency"},
        {"-d afterok:1?afterok:2,afterok:3", "mixes"},
        {"-b someday", "is not a time"},
        {"--signal=NOPE", "is not a signal"},
        {"--uid=7", "runs as the user who submits it"},
        {"--test-only", "--dry-run"},
        {"hetjob", "heterogeneous"},
        {"\u2013-time=5", "job.sh:2: '\u2013-time=5' has a typographic dash"},
        {"-J \u201cx\u201d", "typographic quote"},
        {"-J\u00a0x", "typographic space"},
        {"--time\u00a05", "typographic space"},
        {"-c 1\n#GPULOT --gpu-mem lots", "job.sh:3: --gpu-mem: 'lots' is not a size"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO(reading) reading = read_options(examples[i].options);
        assert_contains(reading.err.message, examples[i].expected);
    }
}

TEST(refuses_what_is_not_a_script)
{
    expect_error(input_of(" \n"), "empty");
    expect_error(input_of("echo hello\n"), "job.sh:1: a script starts with #!");
    expect_error(input_of("#!/bin/sh\recho hello\r"), "CR alone");
    expect_error(input_of("\xff\xfe#"), "UTF-16");
    struct sbatch_input binary = input_of("#!/bin/sh\n");
    binary.size++;
    expect_error(binary, "NUL");
}

TEST(has_limits)
{
    AUTO_FREE char *line = text_format("#!/bin/sh\n#SBATCH -J %0*d", LONGEST_DIRECTIVE_BYTES, 0);
    expect_error(input_of(line), "job.sh:2: the line exceeds the limit of 64 KiB");
    AUTO_FREE char *largest = text_format("#!/bin/sh\n%0*d", LARGEST_SCRIPT_BYTES - 10, 0);
    expect(read_input(input_of(largest)), "the largest script", "");
    AUTO_FREE char *too_large = text_format("%s0", largest);
    expect_error(input_of(too_large), "limit of 4 MiB");
}

TEST(each_source_beats_the_one_before)
{
    struct sbatch_input input = input_of("#!/bin/sh\n#GPULOT --time 2m\n#SBATCH -t 1 -J kept\n");
    expect(read_input(input), "#GPULOT", "name=kept time=120");

    AUTO(strings) env = {0};
    env_set(&env, "SBATCH_TIMELIMIT", "3");
    input.env = &env;
    expect(read_input(input), "a variable", "name=kept time=180");

    AUTO(sbatch_command) command = {0};
    AUTO(error) err = {0};
    assert_true(sbatch_command_parse((char *[]){"-t4", "job.sh", "-t9", NULL}, &command, &err));
    assert_string_equal(command.arguments.items[0], "-t9");
    input.command = &command;
    expect(read_input(input), "the command line", "name=kept time=240");

    struct request own = request_unset();
    own.time_seconds = 5;
    input.request = &own;
    expect(read_input(input), "gpulot's flag", "name=kept time=5");

    env_set(&env, "SBATCH_TIMELIMIT", "soon");
    expect_error(input, "SBATCH_TIMELIMIT: 'soon'");
}

TEST(many_scripts_give_one_note)
{
    static const char *const scripts[] = {
        "#!/bin/sh\n#SBATCH -p a --mem-per-gpu=1\n",
        "#!/bin/sh\n#SBATCH -p b --mail-type=ALL --gres=scratch:1 --mem-per-gpu=2\n",
    };
    AUTO(sbatch_result) result = {0};
    for (size_t i = 0; i < COUNT(scripts); i++) {
        AUTO(job_spec) spec = {0};
        AUTO(error) err = {0};
        struct sbatch_input input = input_of(scripts[i]);
        assert_true(sbatch_read(&input, &spec, &result, &err));
        assert_true(spec.request.gpu_mem_mib == UNSET);
    }
    AUTO(strings) notes = {0};
    sbatch_notes(&result, &notes);
    assert_int_equal(notes.count, 2);
    assert_contains(notes.items[0], ": --partition, --mail-type, the resource scratch");
    assert_contains(notes.items[1], "--gpu-mem");
}

TEST(a_late_directive_earns_a_note_unless_it_is_in_a_here_document)
{
    AUTO(reading) late = read_input(input_of("#!/bin/sh\ndate\n#SBATCH -c 2\n"));
    assert_int_equal(late.result.remarks.count, 1);
    assert_contains(late.result.remarks.items[0], "job.sh:3");
    AUTO(reading) nested = read_input(input_of("#!/bin/sh\nsbatch <<END\n#SBATCH -c 2\nEND\n"));
    assert_int_equal(nested.result.remarks.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_slurms_rules_for_words),
        cmocka_unit_test(counts_gpus_cpus_and_memory),
        cmocka_unit_test(reads_times_and_dependencies),
        cmocka_unit_test(an_error_names_the_line_and_the_cause),
        cmocka_unit_test(refuses_what_is_not_a_script),
        cmocka_unit_test(has_limits),
        cmocka_unit_test(each_source_beats_the_one_before),
        cmocka_unit_test(many_scripts_give_one_note),
        cmocka_unit_test(a_late_directive_earns_a_note_unless_it_is_in_a_here_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
