#!/usr/bin/env bats
# gpulot slurm config and check, on files alone. tests/cluster gives the same lines to real daemons.

load ../common

# A site with nothing wrong. NVML's order of its cards is nvidia1 nvidia2 nvidia3 nvidia0.
setup() {
    sandbox
    machine --gpus 4x8G --shuffle
    mkdir site
    local file
    for file in slurm.conf gres.conf cgroup.conf; do
        gpulot slurm config --node 'g[01-04]' "$file" >"site/$file"
    done
    touch site/spank_gpulot.so
    echo "required $PWD/site/spank_gpulot.so shard=1G" >site/plugstack.conf
    cp "$ROOT/src/cluster/slurm/plugin/cli_filter.lua" site
}

teardown() { leave_machine; }

check() {
    gpulot slurm check --node g02 site
}

# finds STATUS TEXT
finds() {
    run "-$1" check
    contains "$output" "$2"
}

without_plugin() {
    rm site/plugstack.conf
    sed -i '/Name=shard/d; s/,shard:28//' site/{gres,slurm}.conf
}

@test "config lists the cards in NVML's order, with as many shards as fit, and check agrees" {
    same "$(grep -o 'Name=gpu.*' site/gres.conf | sed 's|File=.*/||' | xargs)" \
        "$(printf 'Name=gpu Type=simulated_8_gib nvidia%s\n' 1 2 3 0 | xargs)"
    same "$(grep -c 'NodeName=g\[01-04\] Name=shard Count=7 ' site/gres.conf)" 4
    same "$(tail -n 1 site/slurm.conf)" "NodeName=g[01-04] Gres=gpu:simulated_8_gib:4,shard:28"
    run -0 check
    same "$output" "g02: 4 GPUs, 0 problems"
    SLURM_CONF=site/slurm.conf run -0 gpulot slurm check --node g04
    run -0 gpulot slurm check --node g04 site/slurm.conf
}

@test "config gives mixed cards types only where that keeps their order" {
    run -0 gpulot simulate --gpus 2x8G,1x24G -- gpulot slurm config --shard 10g --node a slurm.conf
    same "${lines[-1]}" "NodeName=a Gres=gpu:simulated_8_gib:2,gpu:simulated_24_gib:1,shard:2"
    run -0 gpulot simulate --gpus 1x8G,1x24G,1x8G -- gpulot slurm config --node a slurm.conf
    same "${lines[-1]}" "NodeName=a Gres=gpu:3,shard:37"
}

@test "config prints all four files, or says that the plugin was not built" {
    run gpulot slurm config --shard 512M
    contains "$output" $'\n# cgroup.conf\nConstrainDevices=yes'
    if [[ -e $BUILD/lib/gpulot/spank_gpulot.so ]]; then
        same "$status ${lines[-1]}" "0 required $(realpath "$BUILD")/lib/gpulot/spank_gpulot.so shard=512M"
    else
        same "$status" 1
        contains "$output" "built without its plugin"
    fi
}

@test "config refuses what it cannot use" {
    run -2 gpulot slurm config --shard 9G
    contains "$output" "no GPU here has room for a shard of 9 GiB"
    run -2 gpulot slurm config --shard 0
    run -2 gpulot slurm config --shard big
    run -2 gpulot slurm config --node $'a\nSlurmUser=me'
    contains "$output" "is not the name of a node"
    run -2 gpulot slurm config nodes.conf
    SLURM_JOB_ID=7 run -1 gpulot slurm config
    contains "$output" "run this outside one"
    run -2 gpulot simulate --gpus 1x128G --unified -- gpulot slurm config
    contains "$output" "uses the host's memory"
}

@test "no GRES defined" {
    : >site/gres.conf
    finds 1 "problem: site/gres.conf: no GRES is defined for g02 (no line has Name=gpu)"
    sed -i 's/ Gres=.*//' site/slurm.conf
    finds 1 "problem: site/slurm.conf:7: no GRES is defined for g02 (it has no Gres=gpu), so the plugin hides all"
    sed -i /GresTypes/d site/slurm.conf
    without_plugin
    finds 1 "(GresTypes lacks gpu), so every job can use all its GPUs"
}

@test "devices not constrained: a note with the plugin, and a problem without" {
    echo ConstrainDevices=no >site/cgroup.conf
    finds 0 "note: site/cgroup.conf: devices are not constrained (ConstrainDevices=yes is missing)"
    without_plugin
    finds 1 "problem: site/cgroup.conf: devices are not constrained"
    echo ConstrainDevices=yes >site/cgroup.conf
    sed -i 's|task/cgroup,||' site/slurm.conf
    finds 1 "problem: site/slurm.conf: devices are not constrained (that takes TaskPlugin=task/cgroup"
}

@test "a card missing from gres.conf, or from Gres=" {
    without_plugin
    sed -i 's/:4$/:3/' site/slurm.conf
    finds 1 "site/slurm.conf:7: GPU 3 (nvidia0, Simulated 8 GiB) is missing from the node's Gres="
    sed -i /nvidia2/d site/gres.conf
    finds 1 "site/gres.conf: GPU 1 (nvidia2, Simulated 8 GiB) is missing from gres.conf, so every job can reach it"
    sed -i 's/:3$/:4/' site/slurm.conf
    finds 1 "Gres= declares 4 GPUs, but site/gres.conf lists 3"
}

@test "an order that differs from NVML's, which AutoDetect puts right" {
    without_plugin
    echo 'Name=gpu Type=simulated_8_gib File=/dev/nvidia[0-3]' >site/gres.conf
    finds 1 "order of the GPUs (nvidia0 nvidia1 nvidia2 nvidia3) differs from NVML's (nvidia1 nvidia2 nvidia3 nvidia0)"
    echo AutoDetect=nvml >>site/gres.conf
    finds 0 "0 problems"
    echo AutoDetect=nvml >site/gres.conf
    finds 0 "0 problems"
}

@test "devices that are not there, are listed twice, or have no file" {
    printf 'Name=gpu %s\n' File=/dev/nvidia7 File=/dev/nvidia1 Count=2 >>site/gres.conf
    finds 1 "site/gres.conf:10: /dev/nvidia7 is not a working GPU of this node"
    contains "$output" "site/gres.conf:11: /dev/nvidia1 is listed twice"
    contains "$output" "site/gres.conf:12: Name=gpu has no File="
}

@test "shards that nothing caps, that do not fit, or that the files disagree on" {
    sed -i s/shard=1G/shard=2G/ site/plugstack.conf
    finds 1 "nvidia1 has 7 shards of 2 GiB, but 3 fit in its 7.75 GiB"
    sed -i s/shard=2G/shard=256M/ site/plugstack.conf
    finds 0 "note: site/gres.conf: nvidia1 has 7 shards of 256 MiB, but 31 fit"
    sed -i 's/shard:28/shard:32/; s/gpu,shard/gpu/; s/cons_tres/linear/' site/slurm.conf
    finds 1 "declares 32 shards, but site/gres.conf has 28"
    contains "$output" "GresTypes lacks shard"
    contains "$output" "need SelectType=select/cons_tres"
    rm site/plugstack.conf
    finds 1 "nothing limits the memory of a job with shards"
}

@test "the plugin's line and the filter" {
    mkdir site/more
    echo "optional $PWD/site/spank_gpulot.so size=1G" >site/more/gpulot.conf
    echo 'include more/*.conf' >site/plugstack.conf
    finds 1 "site/more/gpulot.conf:1: every job will fail: 'size=1G': there is no such option"
    contains "$output" "make it 'required'"
    rm site/spank_gpulot.so site/cli_filter.lua
    finds 1 "spank_gpulot.so does not exist"
    contains "$output" "site/cli_filter.lua is missing"
}

@test "files are read as Slurm reads them, however they were saved" {
    mkdir site/lab
    cat >site/slurm.conf <<'END'
clustername = Lab   # Gres=gpu:9
grestypes="gpu,shard"
	TASKPLUGIN=cgroup
CliFilterPlugins=cli_filter/lua
INCLUDE %c/nodes.conf
PartitionName=all Nodes=ALL
END
    printf '%s\n' 'NodeName=DEFAULT CPUs=8 \ ' '  Gres=gpu:4,shard:28' \
        'NodeName=g[01-02] NodeHostname=host[8-9]' >site/lab/nodes.conf
    echo 'constraindevices = YES' >site/cgroup.conf
    sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' site/*.conf site/lab/*.conf
    run -0 --separate-stderr gpulot slurm check --node host9 site
    same "$output" "g02: 4 GPUs, 0 problems"
    # shellcheck disable=SC2154
    contains "$stderr" "site/gres.conf starts with a byte order mark, which Slurm itself refuses"
}

@test "what cannot be read is named, with its line" {
    run -2 gpulot slurm check --node g09 site
    contains "$output" "has no node called g09"
    run -2 gpulot slurm check nowhere
    contains "$output" "nowhere: No such file"
    local line
    for line in 'Name=gpu \e[2J' 'Name=shard Count=x' 'Name=gpu File=/dev/nvidia[0-' \
        'Name=gpu File=/dev/nvidia[0-99999999]' 'Include absent.conf' \
        'Name=gpu\xc2\xa0Count=1' 'Name=gpu\rName=shard'; do
        printf '# GPUs\n%b\n' "$line" >site/gres.conf
        finds 2 "site/gres.conf:2: "
        lacks "$output" $'\e'
    done
    echo 'Include gres.conf' >site/gres.conf
    finds 2 "include itself"
    printf 'N\0a\0' >site/gres.conf
    finds 2 "is not plain text"
    truncate -s 1G site/gres.conf
    finds 2 "site/gres.conf"
}

@test "check and a job look for slurm.conf in Slurm's order" {
    bwrap --dev-bind / / true || skip "bwrap cannot make a mount namespace here"
    echo NodeName=g02 >slurm.conf
    # with MOUNT... COMMAND...
    with() { bwrap --dev-bind / / --tmpfs /etc --tmpfs /run --tmpfs /usr/local/etc "$@"; }
    local configless=(--bind slurm.conf /run/slurm/conf/slurm.conf) usual=(--bind site /etc/slurm)
    run -1 with "${configless[@]}" gpulot slurm check --node g02
    contains "$output" "/run/slurm/conf/slurm.conf: no GRES is defined"
    SLURM_JOB_ID=7 run -0 with "${configless[@]}" gpulot run -- true
    run -0 with "${configless[@]}" "${usual[@]}" gpulot slurm check --node g02
    SLURM_JOB_ID=7 run -125 with "${configless[@]}" "${usual[@]}" gpulot run -- true
    contains "$output" "was granted no GPU"
    SLURM_JOB_ID=7 SLURM_CONF=slurm.conf run -0 with "${usual[@]}" gpulot run -- true
}
