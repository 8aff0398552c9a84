# shellcheck shell=bash
# The cluster of slurm.bash with gpulot's plugin and filter, set up by `gpulot slurm config`. Its
# cards are shuffled, so that Slurm's number, CUDA's index and the device minor all differ.

load slurm

# shellcheck disable=SC2034
NODE_OPTIONS=(--gpus 4x8G --shuffle)

# configure FILE: what `gpulot slurm config` prints for the nodes.
configure() {
    "$PREFIX/bin/gpulot" simulate "${NODE_OPTIONS[@]}" -- \
        gpulot slurm config --node 'n[1-2]' "$1" | sed -E "s|File=.*/|File=$CLUSTER/dev/|"
}

# Installs gpulot where every user can reach it, and a test can break it.
plugin_prepare() {
    local build=${GPULOT_BUILD:-$BATS_TEST_DIRNAME/../../build} gres
    [[ -e $build/lib/gpulot/spank_gpulot.so ]] ||
        skip "the plugin was not built; install libslurm-dev"
    nodes_prepare
    export PREFIX=$CLUSTER/prefix
    mkdir -p "$PREFIX/bin"
    cp -R "$build/lib" "$PREFIX"
    cp "$build/gpulot" "$build"/tests/bin/{gpu-client,cap-client,nvml-list} "$PREFIX/bin"
    # Otherwise it may say that it waits, in the middle of a job's output.
    printf '#!/bin/sh\nexec %s --quiet "$@"\n' "$(command -v srun)" >"$PREFIX/bin/srun"
    chmod 755 "$PREFIX/bin/srun"
    chmod -R go-w "$PREFIX"
    cp "$PREFIX/lib/gpulot/cli_filter.lua" "$CLUSTER"
    configure gres.conf >"$CLUSTER/gres.conf"
    gres=$(configure slurm.conf | grep -o 'Gres=gpu.*')
    sed -i "s/Gres=gpu.*/$gres/" "$CLUSTER/slurm.conf"
    echo CliFilterPlugins=lua >>"$CLUSTER/slurm.conf"
    plugstack
}

# plugstack OPTION...: slurmstepd reads this file anew for each step.
# shellcheck disable=SC2120
plugstack() {
    echo "$(configure plugstack.conf) state=$CLUSTER/lots $*" >"$CLUSTER/plugstack.conf"
}

plugin_login() {
    login
    PATH=$PREFIX/bin:$PATH
}

no_lots_are_left() {
    [[ ! $(ls -A "$CLUSTER/lots" 2>/dev/null) ]]
}

# After every test, whatever went wrong in it: no node is drained, and nothing is left.
plugin_logout() {
    cancel_all
    eventually nodes_are_idle
    eventually no_lots_are_left
}

# batch OPTION... <SCRIPT: runs the script, prints its log, and exits as it did.
batch() {
    local log status=0
    log=$(mktemp -p "$PWD")
    { echo '#!/bin/bash' && cat; } >"$log.sh"
    JOB=$(sbatch --parsable --output="$log" "$@" "$log.sh") || return
    eventually has_ended "$JOB" || scontrol show job "$JOB"
    cat "$log"
    [[ $(state_of "$JOB") == COMPLETED ]] || status=1
    return "$status"
}

state_of() {
    squeue --noheader --states=all --jobs="$1" --format=%T
}

has_ended() {
    [[ $(state_of "$1") =~ COMPLETED|FAILED|CANCELLED ]]
}

# card NODE NUMBER: the UUID of the card that has that place in NVML's order.
card() {
    on "$1" env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES="$2" gpu-client uuids
}

# keepers: the pids of this cluster's step keepers, oldest first.
keepers() {
    local pid
    for pid in $(pgrep -f '^gpulot slurm keeper$'); do
        if [[ $(readlink "/proc/$pid/exe") == "$PREFIX/bin/gpulot" ]]; then
            echo "$pid"
        fi
    done
}
