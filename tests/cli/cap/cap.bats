#!/usr/bin/env bats
# A job stays within its memory. A simulated context takes 200 MiB.
# shellcheck disable=SC2016

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 2x8G
}

teardown() {
    touch "$BATS_TEST_TMPDIR/work/finish"
    end_everything
}

in_lot() {
    gpulot run --gpu-mem 2G -- "$@"
}

# prints WORDS COMMAND...: the command succeeds, and its lines of output are those words.
prints() {
    local text
    text=$("${@:2}")
    same "${text//$'\n'/ }" "$1" || {
        echo "from: ${*:2}" >&2
        return 1
    }
}

# stops_at_the_lot ROUTE KIND...: each kind fills the lot, alone or with plain memory, and comes back.
stops_at_the_lot() {
    local kind
    for kind in "${@:2}"; do
        prints "refused ok refused refused ok" \
            in_lot cap-client "$1" "$kind" 1900 "$kind" 1800 "$kind" 100 plain 100 free plain 1800
    done
}

EVERY_KIND=(plain plain-freed-async pitched managed async cached pooled virtual mapped retained
    array volume mipmap graph captured current managed-pooled managed-host managed-default
    managed-cached stack)

@test "a lot of 2G has room for a context and 1800 MiB, but not 1900" {
    in_lot gpu-client alloc 1800 check
    run -1 in_lot gpu-client alloc 1900
    contains "$output" "cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY"
}

@test "the lot is exact to the MiB once the context has been measured" {
    prints "ok refused" in_lot gpu-client try 1848 try 1
}

@test "every kind of memory stops at the lot: linked calls" {
    stops_at_the_lot linked "${EVERY_KIND[@]}"
}

@test "every kind of memory stops at the lot: dlsym" {
    stops_at_the_lot dlsym "${EVERY_KIND[@]}"
    stops_at_the_lot default plain
}

@test "every kind of memory stops at the lot: cuGetProcAddress" {
    stops_at_the_lot address "${EVERY_KIND[@]}"
}

@test "every kind of memory stops at the lot: cuGetProcAddress_v2" {
    stops_at_the_lot address-v2 "${EVERY_KIND[@]}"
}

@test "the per-thread-stream variants stop at the lot, by every route" {
    for route in linked dlsym address address-v2; do
        stops_at_the_lot "$route+per-thread" plain-freed-async async pooled graph captured
    done
}

@test "cuGetProcAddress gives each version the function that it would have got" {
    for query in "cuCtxCreate "{3020,11040,12050} "cuMemAlloc "{2000,13000} "cuLaunchKernel 12000"; do
        # shellcheck disable=SC2086
        same "$(in_lot gpu-client lookup $query)" "$(gpu-client lookup $query)"
    done
}

@test "sizes that overflow are refused" {
    prints "refused refused refused ok" \
        in_lot cap-client linked plain 17592186044415 async 17592186044415 volume 17592186044415 plain 1800
}

@test "host memory is not counted" {
    prints "ok ok ok" in_lot cap-client linked host-virtual 3000 host-pooled 3000 plain 1800
}

@test "a pool counts by what it reserves, once" {
    # 1 MiB makes the pool take 32; the next 31 come out of those.
    prints "ok 1816/2048 ok 1816/2048" in_lot cap-client linked cached 1 info cached 31 info
    prints "ok ok 824/2048" in_lot cap-client linked cached 1024 free cached 1024 info
    # This fits by its own size, but the pool would grow to 1856.
    prints "refused 1848/2048" in_lot cap-client linked async 1840 info
}

@test "memory that a pool has given back is free for the job's other processes" {
    prints "ok ok" in_lot bash -c '
        cap-client linked async 1500 free touch freed until finish &
        gpu-client until freed try 1500'
}

@test "graphs that keep their memory add up, and those that free it share it" {
    prints "ok refused" in_lot cap-client linked graph 1000 graph 1000
    prints "ok ok" in_lot cap-client linked graph 1000 free graph 1500
}

@test "a context counts, and takes its memory with it" {
    for kind in context context-detached context-v3 context-v4; do
        prints "ok 1648/2048 ok refused" in_lot cap-client address-v2 "$kind" 0 info plain 1500 "$kind" 0
        prints "ok ok 1848/2048" in_lot cap-client address-v2 "$kind" 0 plain 1500 forget free info
    done
    prints "ok" in_lot gpu-client alloc 1800 destroy try 1800
    for end in reset release; do
        prints "ok ok ok" in_lot cap-client dlsym array 900 managed 900 "$end" plain 1800
    done
    # Retained a second time, the primary context survives one release.
    prints "ok refused" in_lot cap-client dlsym plain 1000 device 0 release plain 1000
}

@test "an OpenGL context counts like any other" {
    prints "ok 1648/2048 ok refused" in_lot cap-client dlsym context-gl 0 info plain 1500 context-gl 0
}

@test "a green context counts as the primary context that it starts, and not as a second one" {
    for route in linked dlsym address-v2; do
        prints "ok 1844/2048 ok refused" in_lot cap-client "$route" green info plain 1844 plain 1
    done
    prints "refused" gpulot run --gpu-mem 150M -- cap-client linked green
    prints "ok refused" in_lot cap-client linked plain 1846 green
    touch "$GPULOT_SIM_FAULTS/no-process-memory"
    prints "ok ok" in_lot cap-client linked green plain 1800
}

@test "memory from a green context lasts as long as the primary context does" {
    prints "ok ok ok" in_lot cap-client linked green managed 1000 end-green plain 1848
    prints "1848/2048 ok ok refused ok" in_lot cap-client linked info green managed 1000 end-green plain 900 plain 848
}

@test "a heap that the lot cannot hold is refused" {
    prints "refused ok" in_lot cap-client linked heap 1900 heap 1800
}

@test "a pool of managed memory counts what it keeps, and nothing that it has given back" {
    prints "ok 824/2048 ok 824/2048" in_lot cap-client linked managed-cached 1024 free info managed-cached 512 info
    prints "ok ok" in_lot bash -c '
        cap-client linked managed-default 1500 free touch freed until finish &
        gpu-client until freed try 1648'
}

@test "a pool of managed memory that prefers no GPU counts on each GPU that uses it" {
    prints "ok ok refused refused" gpulot run --gpus 2 --gpu-mem 2G -- \
        cap-client linked managed-default 1500 device 1 managed-default 1500 plain 400 device 0 plain 400
}

@test "virtual and pooled memory outlive their context" {
    prints "ok ok refused" in_lot cap-client linked virtual 800 async 800 reset plain 800
}

@test "a lot too small for a context refuses the context" {
    run -1 gpulot run --gpu-mem 150M -- gpu-client reach
    contains "$output" "cuCtxCreate_v2: CUDA_ERROR_OUT_OF_MEMORY"
    # The guess at a context would not fit here, but the real one does.
    prints "ok" gpulot run --gpu-mem 210M -- gpu-client try 10
}

@test "the driver reports the lot as the card's size" {
    prints "2048" in_lot gpu-client total
    for route in linked dlsym address address-v2; do
        prints "1848/2048 ok 848/2048" in_lot cap-client "$route" info plain 1000 info
    done
}

@test "a job with a whole card has all of it" {
    prints "7736/7936 ok refused" gpulot run -- cap-client linked info plain 7700 plain 100
}

@test "the lot holds on each GPU separately" {
    prints "ok refused ok refused" gpulot run --gpus 2 --gpu-mem 2G -- \
        cap-client linked plain 1800 plain 100 device 1 virtual 1800 async 100
}

@test "all of a job's processes share one lot" {
    prints "refused ok" in_lot bash -c '
        gpu-client alloc 1000 touch held until finish &
        gpu-client until held try 700 try 600'
}

@test "racing threads and processes fill the lot exactly" {
    prints "462" in_lot cap-client linked race 16 4
    in_lot bash -c '
        for i in 1 2 3 4; do
            cap-client linked info touch ready$i until go race 4 4 touch done$i until finish >out$i &
        done
        gpu-client until ready1 until ready2 until ready3 until ready4 touch go \
            until done1 until done2 until done3 until done4'
    same "$(($(tail -qn1 out? | paste -sd+)))" $(((2048 - 4 * 200) / 4))
}

@test "processes that start together are not refused on a guess at their contexts" {
    leave_machine
    rm -r "$BATS_TEST_TMPDIR/machine"
    machine --gpus 1x141G
    touch "$GPULOT_SIM_FAULTS/slow"
    in_lot bash -c '
        for i in {1..12}; do
            { gpu-client reach touch done$i until finish >out$i 2>&1 || touch done$i; } &
        done
        for i in {1..12}; do gpu-client until done$i; done'
    same "$(cat out* | grep -c ^GPU-) $(cat out* | grep -c OUT_OF_MEMORY)" "10 2"
}

@test "many small allocations leave nothing behind in the count" {
    prints "1848/2048" in_lot cap-client linked churn 20000 info
}

@test "processes killed in the middle of their calls leave the count right" {
    prints "ok refused" in_lot bash -c '
        for i in {1..20}; do
            cap-client linked churn 1 touch started$i churn 100000000 &
            gpu-client until started$i
            kill -KILL $!
            wait $! 2>/dev/null
        done
        gpu-client try 1848 try 1'
}

@test "a stopped process keeps its share and holds nobody up" {
    prints "ok refused" in_lot bash -c '
        cap-client linked plain 1000 touch held churn 100000000 >/dev/null &
        gpu-client until held
        kill -STOP $!
        gpu-client try 300 try 400
        kill -KILL $!
        wait $! 2>/dev/null || true'
}

@test "exec gives back what the process had, and stays in the lot" {
    prints "ok ok refused" in_lot cap-client linked plain 1800 exec gpu-client try 1800 try 100
}

@test "a program that clears its own environment stays in the lot" {
    prints "refused" in_lot cap-client linked clearenv plain 1900
}

@test "a process that loses its lock on the count is counted again" {
    prints "ok refused refused ok 848/2048" in_lot bash -c '
        cap-client linked plain 1000 peek GPULOT_LOT touch lost until swept plain 900 free plain 1000 info &
        gpu-client until lost try 9000 >refusal
        cat refusal
        touch swept
        wait $!'
}

@test "a lot inside a lot is held to both" {
    prints "1024 refused ok" in_lot gpulot run --gpu-mem 1G -- gpu-client total try 900 try 800
    prints "refused ok" in_lot bash -c '
        gpu-client alloc 1300 touch held until finish &
        gpu-client until held
        gpulot run --gpu-mem 1G -- gpu-client try 800 try 300'
}

@test "the cap holds by its guess where NVML cannot help" {
    for fault in no-process-memory host-pids; do
        touch "$GPULOT_SIM_FAULTS/$fault"
        prints "refused ok" in_lot gpu-client try 1900 try 1800
        rm "$GPULOT_SIM_FAULTS/$fault"
    done
    prints "refused ok" in_lot bash -c 'touch "$GPULOT_SIM_FAULTS/nvml-hangs"; gpu-client try 1900 try 1800'
}

@test "a program finds CUDA_VISIBLE_DEVICES as it left it" {
    prints "1848/2048 0" in_lot env CUDA_VISIBLE_DEVICES=0 cap-client linked info getenv CUDA_VISIBLE_DEVICES
    prints "1848/2048 unset" in_lot env -u CUDA_VISIBLE_DEVICES cap-client linked info getenv CUDA_VISIBLE_DEVICES
}

@test "the user's own preloaded library still sees its calls, which count once" {
    prints "saw 1800 MiB > ok > refused" gpulot run --gpu-mem 2G -- bash -c \
        'LD_PRELOAD=$LD_PRELOAD:$0 cap-client linked plain 1800 plain 100' "$BUILD/tests/bin/interposer.so"
    LD_PRELOAD=libm.so.6 run -0 in_lot printenv LD_PRELOAD
    same "${output##*/}" "libgpulot-cap.so:libm.so.6"
}

@test "show says that a job hit its lot and what it asked for; wait counts such jobs; retry runs them again" {
    gpulot submit --gpu-mem 2G -- gpu-client try 2500
    gpulot submit --gpu-mem 2G -- gpu-client try 1000
    gpulot submit --gpu-mem 2G -- gpu-client alloc 1000 try 1000
    run -0 gpulot wait
    [[ $output =~ 2\ (jobs\ )?(was|were)\ refused ]]
    prints "true false true" jq '.[].hit_lot' <(gpulot queue --all --json)
    run -0 gpulot show 1
    contains "$output" "2.63 GiB"

    gpulot retry --hit-lot --gpu-mem 3G
    run -0 gpulot wait
    lacks "$output" "refused"
    prints "3072 false 2048 false 3072 false" jq '.[] | .gpu_mem_mib, .hit_lot' <(gpulot queue --all --json)
    same "$(gpulot logs 1 | tail -n1)" "ok"
}

@test "the retry that wait offers is one that the card can hold" {
    gpulot submit --gpu-mem 2G -- gpu-client alloc 7100
    run -1 gpulot wait
    contains "$output" "gpulot retry --hit-lot --gpu-mem whole 1"
    gpulot retry --hit-lot --gpu-mem whole 1
    gpulot wait

    gpulot submit --gpu-mem 2G -- gpu-client alloc 9000
    run -1 gpulot wait
    contains "$output" "the GPU has only 7.75 GiB"
    lacks "$output" "--hit-lot"
}

@test "a full card is not mistaken for a full lot" {
    gpulot submit -- gpu-client try 9000
    gpulot wait
    same "$(of 1 .hit_lot)" false
}

# peak_of REQUEST-AND-COMMAND...
peak_of() {
    local id
    id=$(gpulot submit "$@")
    gpulot wait "$id" >/dev/null 2>&1
    of "$id" .peak_mib
}

@test "every job's peak is recorded, however brief" {
    same "$(peak_of --gpu-mem 2G -- gpu-client alloc 1500 free alloc 100 meminfo)" 1700
    same "$(peak_of --gpu-mem 2G -- bash -c 'gpu-client meminfo alloc 900; gpu-client alloc 800')" 1100
    same "$(peak_of --gpu-mem 2G -- cap-client linked info managed 500)" 700
    same "$(peak_of -- true)" 0
    # Gone before any measurement, its context is a guess.
    peak=$(peak_of -- gpu-client alloc 5000)
    ((peak >= 5200 && peak <= 5220))
}

has_peak() {
    [[ $(of "$1" .peak_mib) == "$2" ]]
}

WITHOUT_LIBRARY=(env -u LD_PRELOAD -u GPULOT_LOT GPULOT_NO_PRELOAD=1)

@test "a process without the library counts towards the peak and the lot, and may stay within it" {
    gpulot submit --gpu-mem 2G -- bash -c '
        "$@" gpu-client alloc 1000 until finish &
        gpu-client until measured try 700 try 600 touch finish
        wait' - "${WITHOUT_LIBRARY[@]}"
    eventually has_peak 1 1200
    touch measured
    gpulot wait
    prints "refused ok" gpulot logs 1
}

@test "the watchdog ends a queued job that runs without the library, and spares the others" {
    gpu-client alloc 500 touch foreign until finish say survived >foreign.out 3>&- &
    foreign=$!
    eventually test -e foreign
    export CUDA_VISIBLE_DEVICES=0
    gpulot submit --gpu-mem 2G -- gpu-client alloc 1800 touch neighbour until finish check
    eventually test -e neighbour
    gpulot submit --gpu-mem 2G -- env -i GPULOT_NO_PRELOAD=1 LD_LIBRARY_PATH="$LD_LIBRARY_PATH" \
        "$BUILD/tests/bin/gpu-client" alloc 2872 hold
    run -1 gpulot wait 2
    same "$(of 2 .state) $(of 2 .peak_mib) $(of 2 .gpus)" "over-memory 3072 $(of 1 .gpus)"
    contains "$(of 2 .reason)" "3 GiB of GPU memory in a lot of 2 GiB"
    touch finish
    gpulot wait 1
    wait "$foreign"
    same "$(<foreign.out)" survived
}

@test "a program in Apptainer is capped, with a clean environment and pids of its own" {
    command -v apptainer >/dev/null || skip "apptainer is not installed"
    mkdir -p image/{usr,etc,tmp,var/tmp,proc,sys,dev}
    for directory in bin lib lib64; do ln -s "usr/$directory" "image/$directory"; done
    container=(apptainer --quiet exec --cleanenv --pid --env "LD_LIBRARY_PATH=$LD_LIBRARY_PATH"
        --bind "/usr,$BUILD/tests,$BUILD/lib/gpulot/sim,$GPULOT_DEVICE_DIR" image)
    "${container[@]}" true || skip "apptainer cannot start a container here"
    prints "refused ok" in_lot "${container[@]}" "$BUILD/tests/bin/gpu-client" try 1900 try 1848
}

@test "the watchdog works for run" {
    run -137 in_lot "${WITHOUT_LIBRARY[@]}" gpu-client alloc 2872 hold
    contains "$output" "3 GiB of GPU memory in a lot of 2 GiB"
}

@test "the watchdog adds up processes, daemonised ones too" {
    run -137 in_lot bash -c '
        gpu-client alloc 1000 touch held hold &
        gpu-client until held
        (setsid "$@" gpu-client pid alloc 1000 hold >pid &)
        wait' - "${WITHOUT_LIBRARY[@]}"
    contains "$output" "2.34 GiB"
    gone "$(<pid)"
}

@test "the watchdog ends a program that loads the library and goes round it" {
    run -137 in_lot bash -c 'cap-client around plain 4000 until finish'
    contains "$output" "4.1 GiB"
}

# Returns once the keeper has measured the job several times: each refusal asks it to.
MEASURED='for _ in 1 2 3 4 5 6; do gpu-client sleep 0.1 try 9000 >/dev/null 2>&1; done'

@test "a process that was run's child before run began is not the job's" {
    prints "ok" bash -c '
        gpu-client alloc 3000 touch held until finish >/dev/null &
        gpu-client until held
        CUDA_VISIBLE_DEVICES=0 exec gpulot run --gpu-mem 2G -- bash -c "$0; gpu-client try 1800"' "$MEASURED"
}

@test "jobs that a job submits are not counted as its own" {
    prints "1 ok" in_lot bash -c '
        gpulot submit --gpu-mem 4G -- gpu-client alloc 3000 touch held until finish
        gpu-client until held
        eval "$0"
        gpu-client try 1800' "$MEASURED"
}

@test "the watchdog never ends a job on a guess" {
    touch "$GPULOT_SIM_FAULTS/host-pids"
    prints "survived" in_lot bash -c '
        "$@" gpu-client alloc 3000 touch held until finish say survived &
        gpu-client until held
        eval "$0"
        touch finish
        wait' "$MEASURED" "${WITHOUT_LIBRARY[@]}"
}
