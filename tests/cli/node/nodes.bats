#!/usr/bin/env bats
# The cards' device nodes: gpulot closes those of drained, faulty and idle cards, and copes with
# nodes that block or have no driver. The simulated NVML keeps nodes open as the real one does.
# shellcheck disable=SC2016,SC2030,SC2031

load ../common
load ../queue
load ../users
load ../nodes
load ../terminal

setup() {
    sandbox
}

teardown() {
    end_users
    end_everything
}

gpus_of() {
    gpulot gpus --json | jq -r "map(.$1) | join(\" \")"
}

# is_left_alone MINOR COMMAND...: nothing opens the node while the command runs.
is_left_alone() {
    in_background python3 -c '
import ctypes, os, sys
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
assert libc.inotify_add_watch(fd, sys.argv[1].encode(), 0x20) > 0  # IN_OPEN
open("watching", "w").close()
os.read(fd, 4096)
open("opened", "w").close()' "$GPULOT_DEVICE_DIR/nvidia$1"
    eventually test -e watching
    "${@:2}"
    [[ ! -e opened ]]
}

some_jobs() {
    gpulot submit --name some --gpu-mem 100M --array 1-8 -- true
    gpulot submit --name some --gpus 0 -- true
    gpulot wait some
    gpulot run --gpu-mem 100M -- true
    gpulot metrics >/dev/null
    gpulot top --once >/dev/null
}

@test "a drained card is closed by the daemon, the sampler and runs, and is used again after undrain" {
    machine --gpus 3x8G
    gpulot submit --array 1-3 -- gpu-client alloc 100
    gpulot wait
    holder long --gpu-mem 1G
    in_background gpulot run --gpu-mem 7G -- gpu-client touch running.ready until long.end
    eventually test -e long.ready -a -e running.ready
    in_background gpulot run --gpus 3 -- true
    gpulot submit --name all --gpus 3 -- true
    eventually is_held_by 2 gpulot-sampler
    gpulot drain 2
    eventually is_closed 2
    is_left_alone 2 some_jobs
    same "$(gpus_of state)" "shared shared drained"
    is_closed 2
    gpulot undrain 2
    touch long.end
    gpulot wait all
    same "$(of all .gpus)" "[0,1,2]"
}

@test "a new sampler does not ask about a card that is drained" {
    machine --gpus 2x8G
    gpulot drain 1
    gpulot daemon stop
    touch "$GPULOT_SIM_FAULTS/hangs-1"
    gpulot run -- true
    is_closed 1
    lacks "$(gpulot top --once)" lost
}

@test "a job on a drained card is still watched, and the card is closed when it has ended" {
    machine --gpus 3x8G
    gpulot submit --name greedy --gpu-mem 1G -- \
        env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client touch ready until go alloc 3000 hold
    eventually test -e ready
    gpulot drain 0 1
    eventually is_closed 1
    touch go
    eventually is greedy over-memory
    eventually is_closed 0
}

@test "root's drain makes every user's processes close the card" {
    lab --gpus 2x8G
    as 61001 gpulot submit --name long -- gpu-client touch ready until end
    eventually test -e ready
    is_held_by 1 gpulot-sampler
    gpulot drain 1
    eventually is_closed 1
}

@test "a card with a fatal Xid and a lost card are closed, and Xids of the others are still heard" {
    machine --gpus 4x8G
    holder long
    eventually test -e long.ready
    echo 79 >>"$GPULOT_SIM_FAULTS/xid-1"
    touch "$GPULOT_SIM_FAULTS/lost-2"
    eventually is_closed 1
    eventually is_closed 2
    echo 48 >>"$GPULOT_SIM_FAULTS/xid-0"
    same "$(gpus_of state)" "faulty faulty lost free"
    rm "$GPULOT_SIM_FAULTS/lost-2"
    eventually is_held_by 2 gpulot-sampler
}

@test "idle cards are closed beside a long job and top, and what then comes to them is seen" {
    machine --gpus 4x8G
    holder long
    eventually test -e long.ready
    on_terminal 100 30 gpulot top
    shows Simulated
    eventually is_closed 1
    eventually is_closed 2
    eventually is_closed 3

    # A program from outside gpulot: top notices it.
    in_background env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=1 gpu-client alloc 7000 touch stranger hold
    eventually test -e stranger
    shows '^ +1 .*7\.0G'
}

@test "no job is put on a closed card before it has been looked at again" {
    machine --gpus 4x8G
    holder long
    eventually test -e long.ready
    eventually is_closed 3
    in_background env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=1 gpu-client alloc 7000 touch stranger hold
    GPULOT_HOME=$PWD/other GPULOT_USE_GPUS=2 in_background gpulot run -- gpu-client touch claimed hold
    eventually test -e stranger -a -e claimed
    run -75 env GPULOT_USE_GPUS=1,2 gpulot run --no-wait --gpu-mem 2G -- true
    gpulot submit --name next --gpu-mem 2G -- true
    gpulot wait next
    same "$(of next .gpus)" "[3]"
    GPULOT_HOME=$PWD/other gpulot daemon stop
}

@test "the system daemon closes every card when it has nothing to do" {
    lab --gpus 2x8G
    serve_all
    as 61001 gpulot submit --array 1-4 -- true
    as 61001 gpulot wait
    eventually is_closed 0
    eventually is_closed 1
    as 61001 gpulot submit --gpus 2 -- true
    as 61001 gpulot wait
}

# A lease makes the kernel hold up every other open(), unless it has O_NONBLOCK.
@test "a card whose node does not open holds up neither the daemon nor the other cards" {
    machine --gpus 2x8G
    holder long --gpu-mem 1G
    eventually test -e long.ready
    kill_now "$(daemon_pid)"
    in_background python3 -c '
import fcntl, os, signal, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
fd = os.open(sys.argv[1] + ".new", os.O_RDWR | os.O_CREAT)
fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
os.rename(sys.argv[1] + ".new", sys.argv[1])
open("leased", "w").close()
signal.pause()' "$GPULOT_DEVICE_DIR/nvidia1"
    eventually test -e leased
    timeout 20 gpulot submit --name next --gpu-mem 1G --array 1-3 -- true
    timeout 20 gpulot wait next
    same "$(gpus_of state)" "shared unusable"
}

# dead_node NAME: one whose major number no driver has, in the range that is kept for experiments.
dead_node() {
    ((EUID == 0)) || skip "only root can make a device node"
    rm -f "$GPULOT_DEVICE_DIR/$1"
    mknod -m 666 "$GPULOT_DEVICE_DIR/$1" c 60 0 || skip "device nodes cannot be made here"
    run cat "$GPULOT_DEVICE_DIR/$1"
    [[ $output == *"No such device"* ]] || skip "device nodes cannot be opened here"
}

@test "a control node with no driver counts as missing, for the ledger and for doctor" {
    machine --gpus 1x8G
    dead_node nvidiactl
    gpulot run --gpus 0 -- true
    gpulot submit -- true
    gpulot wait
    contains "$(gpulot doctor --json | jq -r '.checks[] | select(.topic == "ledger").finding')" \
        "gpulot-ledger-nvidiactl is used instead"
}

@test "a card's node with no driver is nothing to hide, nor is a dead control node a sign against WSL" {
    machine --gpus 1x8G
    dead_node nvidia5
    gpulot submit -- true
    gpulot wait
    same "$(of 1 .fence)" none
    leave_machine
    machine --gpus 2x8G --wsl
    dead_node nvidiactl
    gpulot submit --name wsl -- true
    gpulot wait wsl
    same "$(of wsl .fence)" environment
}

needs_setuid() {
    grep -q 'NoNewPrivs:.0' /proc/self/status || skip "setuid programs do not work here"
    grep -q 4294967295 /proc/self/uid_map || skip "setuid programs do not work in a user namespace"
}

# Counts the calls of the simulated nvidia-modprobe in the file `calls`.
count_modprobe() {
    sed -i "1a echo \"\$*\" >>$PWD/calls" "$GPULOT_DEVICE_DIR/../usr/bin/nvidia-modprobe"
}

@test "nvidia-modeset is made before the fence, inside which it could not be" {
    needs_setuid
    machine --gpus 2x8G
    count_modprobe
    rm "$GPULOT_DEVICE_DIR/nvidia-modeset"
    gpulot run --gpus 0 -- true
    [[ ! -e calls ]]
    gpulot run -- cat "$GPULOT_DEVICE_DIR/nvidia-modeset"
    gpulot run -- true
    same "$(<calls)" --modeset
}

@test "where nvidia-modeset cannot be made, it is tried once an hour and not for every job" {
    needs_setuid
    machine --gpus 2x8G
    count_modprobe
    rm "$GPULOT_DEVICE_DIR/nvidia-modeset"
    touch "$GPULOT_SIM_FAULTS/no-modeset"
    gpulot run -- true
    gpulot submit --array 1-6 -- true
    gpulot wait
    lines_are calls 1
    rm "$GPULOT_SIM_FAULTS/no-modeset"
    touch -d '2 hours ago' "$GPULOT_DEVICE_DIR"/../var/tmp/gpulot-no-modeset-*
    gpulot run -- cat "$GPULOT_DEVICE_DIR/nvidia-modeset"
}

@test "a node of nvidia-modeset that has lost its driver is prepared again" {
    needs_setuid
    machine --gpus 2x8G
    count_modprobe
    dead_node nvidia-modeset
    gpulot run -- true
    lines_are calls 1
}

@test "under no_new_privs too, a job's start opens no other card" {
    machine --gpus 2x8G
    gpulot drain 1
    eventually is_closed 1
    is_left_alone 1 setpriv --no-new-privs gpulot run -- true
}
