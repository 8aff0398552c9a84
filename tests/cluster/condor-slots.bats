#!/usr/bin/env bats
# Real HTCondor on a machine with three simulated GPUs of 8 GiB, divided into slots as sites do it.
# shellcheck disable=SC2016,SC2154

load condor

setup_file() {
    host_start --gpus 3x8G --shuffle
}

teardown_file() {
    host_stop
}

setup() {
    log_in
    as root sh -c 'rm -f /etc/condor/config.d/9[89]-*'
}

teardown() {
    remove_all
}

# block PAGE TEXT: the code block of that how-to that has the text in it.
block() {
    awk -v RS= -v text="$2" '/^    / && index($0, text)' "$BATS_TEST_DIRNAME/../../docs/how-to/$1.md" |
        sed 's/^    //' | grep .
}

# type_block USER PAGE TEXT
type_block() {
    local commands
    commands=$(block "$2" "$3")
    as "$1" timeout 120 bash -ec "$commands"
}

# prints TEXT COMMAND...
prints() {
    [[ $("${@:2}") == "$1" ]]
}

claimed_in_order() {
    claimed | xargs -n 1 | sort -n | xargs
}

@test "the how-to gives whole cards and shares to a machine that had one slot a GPU" {
    block htcondor-slots NUM_SLOTS_TYPE_1 | configure_without_gpulot
    type_block root htcondor-slots 'gpulot condor config'
    shown=$(block htcondor-slots condor_status)
    eventually prints "$(sed 1d <<<"$shown")" as root sh -c "$(sed -n 's/^\$ //p' <<<"$shown")"
    type_block alice htcondor-slots condor_submit
    eventually prints "7500 7500 7936" claimed_in_order

    OWNER=bob job whole 'gpu-client total' 'request_gpus = 1'
    OWNER=bob job share 'gpu-client total' 'request_gpumemory = 500'
    turned_down whole 1
    turned_down share 1
    as alice condor_rm alice
    finished whole share
    same "$(cat whole.0.out share.0.out | xargs)" "7936 500"
}

@test "beside a CPU slot, the GPU slot has all of its cards, and its own START still applies" {
    configure <<'END'
use feature : PartitionableSlot(1, cpus=12, gpus=0, 75%)
use feature : PartitionableSlot(2, cpus=4, gpus=100%, 25%)
SLOT_TYPE_2_START = (TARGET.RequestGPUs ?: 0) > 0 || (TARGET.RequestGpuMemory ?: 0) > 0
END
    holder share 'request_gpumemory = 7000'
    eventually up share 1
    holder two 'request_gpus = 2'
    COUNT=3 holder plain
    eventually up two 1
    eventually up plain 3
    same "$(claimed_in_order)" "7000 7936 7936"
    same "$(attribute plain RemoteHost | cut -d _ -f 1 | sort -u)" slot1
    # The slot has a CPU and a GPU id left, but no empty card.
    job whole true 'request_gpus = 1'
    turned_down whole 1
    touch share.end
    finished whole
    same "$(attribute whole ExitCode)" 0
}

@test "a static slot gives its own card to a job that asks for one, and takes no share" {
    configure <<'END'
MACHINE_RESOURCE_NAMES = GPUs
MACHINE_RESOURCE_GPUs = CUDA0, CUDA1, CUDA2
use feature : StaticSlots(1, 2, cpus=2, gpus=1, 25%)
use feature : PartitionableSlot(2, gpus=1, auto)
END
    COUNT=2 holder share 'request_gpumemory = 5000'
    eventually up share 1
    job plain 'gpu-client count' 'requirements = SlotID == 1'
    finished plain
    same "$(cat plain.0.out)" 0
    turned_down share 1
    holder whole 'request_gpus = 1' 'requirements = SlotID == 2'
    eventually up whole 1
    same "$(cut -c 1-12 whole.cards)" "$(as root condor_status -constraint 'SlotID == 2' -af AssignedGPUs)"
    same "$(claimed_in_order)" "0 5000 7936"
}

@test "a slot inside a Slurm job has its own CPUs, memory and card, and not the pilot's" {
    configure_without_gpulot <<<'JOB_INHERITS_STARTER_ENVIRONMENT = true'
    as root condor_off -fast -master
    eventually prints "" as root pgrep condor_
    echo 'GresTypes=gpu' >slurm.conf
    as root env SLURM_JOB_ID=77 SLURM_CPUS_ON_NODE=16 SLURM_MEM_PER_NODE=16384 SLURM_JOB_GPUS=0,1,2 \
        "SLURM_CONF=$WORK/slurm.conf" sh -c 'SLURM_TASK_PID=$$ exec condor_master -foreground' >/dev/null &
    eventually startd_is_up
    COUNT=2 job slot 'echo $SLURM_JOB_ID; export HOME=$_CONDOR_SCRATCH_DIR
        gpulot run --cpus 3 -- true; echo $?
        gpulot run --mem 2G -- true; echo $?
        gpulot submit --gpu-mem 1G --array 1-4 -- sh -c "gpu-client reach >>slot.cards; gpu-client until slot.end" 2>&1 |
            grep -o ". at once"
        echo up >>slot.up; gpulot wait --all >&2' 'request_gpus = 1' 'request_cpus = 2'
    eventually up slot 2
    eventually prints "0 2048 2048" claimed_in_order
    touch slot.end
    finished slot
    same "$(xargs <slot.0.out)" "77 125 125 2 at once"
    same "$(sort slot.cards | uniq -c | awk '{ print $1 }' | xargs)" "4 4"
}

@test "the how-to packs a user's commands into slots, where nobody has installed gpulot" {
    configure_without_gpulot <<<'FILESYSTEM_DOMAIN = elsewhere'
    as alice tar -czf gpulot-0-linux.tar.gz -C /usr local/bin/gpulot local/lib/gpulot
    as root rm /usr/local/bin/gpulot
    # As in tests/docs/run, a "Python" script is a list of gpu-client's steps. Seed 9 takes too much.
    as root install /dev/stdin /usr/bin/python <<'END'
#!/bin/sh
[ "$3" != 9 ] || exec gpu-client alloc 3000
exec xargs -a "$1" gpu-client
END
    echo 'alloc 1200 total reach' >train.py
    type_block alice htcondor-pack split
    block htcondor-pack '#!/bin/sh' | as alice sh -c 'cat >pack.sh'
    block htcondor-pack 'executable =' | as alice sh -c 'cat >pack.sub'
    type_block alice htcondor-pack condor_submit

    same "$(grep -lx 2048 results/seed-*.out | wc -l)" 11
    same "$(cat results/seed-[1-6].out | grep GPU- | sort -u | wc -l)" 1
    contains "$(cat results/seed-9.out)" CUDA_ERROR_OUT_OF_MEMORY
    contains "$(cat pack-part-aa.err)" "3 at once"
    contains "$(cat pack-part-ab.out)" "1 job: failed after being refused GPU memory"
    same "$(grep -o 'return value .' pack.log | sort | xargs)" "return value 0 return value 1"
}
