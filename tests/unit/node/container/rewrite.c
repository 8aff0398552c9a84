/* What a job's `docker run`, `podman run` and Compose file become. */

#include "unit.h"

#include "example_job.h"
#include "node/container/compose_model.h"
#include "node/container/run_arguments.h"

#define LABEL "--label=gpulot.job=7-a "
#define BOTH "--env=NVIDIA_VISIBLE_DEVICES=GPU-1,GPU-3 --env=CUDA_VISIBLE_DEVICES=0,1 "
#define ONLY(uuid) "--env=NVIDIA_VISIBLE_DEVICES=" uuid " --env=CUDA_VISIBLE_DEVICES=" uuid " "
#define NEITHER "--env=NVIDIA_VISIBLE_DEVICES=void --env=CUDA_VISIBLE_DEVICES= "
#define CAP                                                                                    \
    "--env=GPULOT_LOT=/.gpulot/7-9/count-0 "                                                   \
    "--mount=type=bind,\"source=/a,b/$cap.so\",target=/.gpulot/7-9/libgpulot-cap.so,readonly " \
    "--mount=type=bind,source=/state/preload,target=/etc/ld.so.preload,readonly "              \
    "--mount=type=bind,source=/state/1.count,target=/.gpulot/7-9/count-0 "
#define GPUS_BOTH "--gpus=\"device=GPU-1,GPU-3\" " BOTH CAP
#define HIDDEN                                                \
    "--mount=type=bind,source=/dev/null,target=/dev/nvidia0 " \
    "--mount=type=bind,source=/dev/null,target=/dev/nvidia2 "

struct example {
    const char *given, *expected;
    const char *note; /* a part of it, or NULL for none */
};

static void check(const struct container_job *job, bool is_podman, struct example example)
{
    AUTO(strings) words = {0};
    AUTO(strings) rewritten = {0};
    strings_split(&words, example.given, " ");
    AUTO_FREE char *note = run_arguments_rewrite(job, is_podman, words.items, &rewritten);
    AUTO_FREE char *line = strings_join(&rewritten, " ");
    assert_string_equal(or_empty(text_after(line, LABEL)), example.expected);
    if (example.note)
        assert_contains(note, example.note);
    else
        assert_null(note);
}

TEST(every_way_of_asking_gets_the_jobs_gpus_and_no_others)
{
    static const struct example examples[] = {
        {"image", BOTH CAP "image"},
        {"--gpus all image", GPUS_BOTH "image"},
        {"--gpus=count=-1 image", GPUS_BOTH "image"},
        {"--gpus 8 image", GPUS_BOTH "image", "has 2 GPUs"},
        {"--gpus 1 image", "--gpus=device=GPU-1 " ONLY("GPU-1") CAP "image"},
        {"--gpus device=1 image", "--gpus=device=GPU-3 " ONLY("GPU-3") CAP "image"},
        {"--gpus device=GPU-1 image", "--gpus=device=GPU-1 " ONLY("GPU-1") CAP "image"},
        {"--gpus \"device=1,3\" image", GPUS_BOTH "image"},
        {"--gpus \"device=0,2\" image", GPUS_BOTH "image", "0,2 is not a list"},
        {"--gpus all,\"capabilities=compute,video\" image",
         "--gpus=\"device=GPU-1,GPU-3\",\"capabilities=compute,video\" " BOTH CAP "image"},
        {"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all image", BOTH CAP "--runtime nvidia image"},
        {"-iteNVIDIA_VISIBLE_DEVICES=GPU-2 image", BOTH CAP "-it image", "GPU-2 is not"},
        {"--env=NVIDIA_VISIBLE_DEVICES=void image", NEITHER CAP "image"},
        {"-e CUDA_VISIBLE_DEVICES=3 -e GPULOT_LOT=x image", BOTH CAP "image"},
        {"--device /dev/nvidia3:/dev/nvidia0 --device /dev/nvidiactl image",
         "--device=/dev/nvidia3 " ONLY("GPU-3") CAP "--device /dev/nvidiactl image"},
        {"--device=/dev/nvidia0 image",
         "--device=/dev/nvidia1 --device=/dev/nvidia3 " BOTH CAP "image", "/dev/nvidia0 is not"},
        {"--device nvidia.com/gpu=all image",
         "--device=nvidia.com/gpu=GPU-1 --device=nvidia.com/gpu=GPU-3 "
         "--env=NVIDIA_VISIBLE_DEVICES=void --env=CUDA_VISIBLE_DEVICES=0,1 " CAP "image"},
        {"--privileged image", BOTH CAP HIDDEN "--privileged image"},
        {"-v /dev/:/dev image", BOTH CAP HIDDEN "-v /dev/:/dev image"},
        {"--mount type=bind,src=/dev,dst=/dev i",
         BOTH CAP HIDDEN "--mount type=bind,src=/dev,dst=/dev i"},
    };
    AUTO(container_job) job = example_job(2, true);
    for (size_t i = 0; i < COUNT(examples); i++)
        check(&job, false, examples[i]);
    check(&job, true, (struct example){"--gpus all image", "--gpus=GPU-1,GPU-3 " BOTH CAP "image"});
    check(&job, true, (struct example){"--gpus 1 i", "--gpus=GPU-3 " ONLY("GPU-3") CAP "i"});
}

TEST(the_containers_own_command_and_other_options_stay_as_they_are)
{
    static const char *const lines[] = {
        "--rm -dit image train --gpus all -e NVIDIA_VISIBLE_DEVICES=0",
        "--name --gpus -w /x --init=false -p80:80 -e A=b --new-option 3 image --gpus 4",
        "-- image --gpus all",
        "--gpus",
    };
    AUTO(container_job) job = example_job(2, true);
    for (size_t i = 0; i < COUNT(lines); i++) {
        AUTO_FREE char *expected = text_format("%s%s", BOTH CAP, lines[i]);
        check(&job, false, (struct example){lines[i], expected});
    }
}

TEST(without_a_kernel_fence_numbers_are_the_machines)
{
    AUTO(container_job) job = example_job(2, false);
    check(&job, false,
          (struct example){"--gpus device=1 i", "--gpus=device=GPU-1 " ONLY("GPU-1") CAP "i"});
}

TEST(a_job_without_gpus_gives_none)
{
    AUTO(container_job) job = example_job(0, true);
    check(&job, false, (struct example){"--gpus all i", NEITHER CAP "i", "asked for no GPU"});
    check(&job, true, (struct example){"--device nvidia.com/gpu=0 i", NEITHER CAP "i", "no GPU"});
    check(&job, false, (struct example){"i", NEITHER CAP "i"});
}

TEST(a_compose_service_gets_the_same)
{
    static const char *const examples[][2] = {
        {"{\"gpus\":[{\"count\":-1}]}",
         "\"devices\":[{\"capabilities\":[\"gpu\"],\"device_ids\":[\"GPU-1\"]}]"},
        {"{\"deploy\":{\"resources\":{\"reservations\":{\"devices\":[{\"capabilities\":[\"tpu\"]},"
         "{\"driver\":\"nvidia\",\"device_ids\":[\"2\"],\"capabilities\":[\"utility\"]}]}}}}",
         "\"devices\":[{\"capabilities\":[\"tpu\"]},{\"capabilities\":[\"utility\",\"gpu\"],"
         "\"device_ids\":[\"GPU-1\"],\"driver\":\"nvidia\"}]"},
        {"{\"devices\":[{\"source\":\"nvidia.com/gpu=all\"}]}",
         "\"device_ids\":[\"nvidia.com/gpu=GPU-1\"],\"driver\":\"cdi\"}]}}},\"devices\":[]"},
        {"{\"devices\":[\"/dev/nvidia0:/dev/nvidia0\",\"/dev/fuse\"]}",
         "\"devices\":[\"/dev/fuse\",\"/dev/nvidia1\"]"},
        {"{\"environment\":{\"A\":\"$$b\",\"NVIDIA_VISIBLE_DEVICES\":\"all\"}}",
         "{\"A\":\"$$b\",\"CUDA_VISIBLE_DEVICES\":\"0\",\"GPULOT_LOT\":\"/.gpulot/7-9/count-0\","
         "\"NVIDIA_VISIBLE_DEVICES\":\"GPU-1\"},\"labels\":{\"gpulot.job\":\"7-a\"}"},
        {"{\"privileged\":true}", "\"source\":\"/dev/null\",\"target\":\"/dev/nvidia3\""},
        {"{}", "{\"read_only\":true,\"source\":\"/a,b/$$cap.so\""},
    };
    AUTO(container_job) job = example_job(1, true);
    for (size_t i = 0; i < COUNT(examples); i++) {
        json_t *service = json_loads(examples[i][0], 0, NULL);
        free(compose_service_rewrite(&job, service));
        AUTO_FREE char *text = json_dumps(service, JSON_COMPACT | JSON_SORT_KEYS);
        json_decref(service);
        assert_contains(text, examples[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_asking_gets_the_jobs_gpus_and_no_others),
        cmocka_unit_test(the_containers_own_command_and_other_options_stay_as_they_are),
        cmocka_unit_test(without_a_kernel_fence_numbers_are_the_machines),
        cmocka_unit_test(a_job_without_gpus_gives_none),
        cmocka_unit_test(a_compose_service_gets_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
