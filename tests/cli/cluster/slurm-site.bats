#!/usr/bin/env bats
# gpulot slurm config and check, on files alone. tests/cluster gives the same lines to real daemons.

load ../common

# A site with nothing wrong. NVML's order of its cards is nvidia1 nvidia2 nvidia3 nvidia0.
setup() {
    sandbox
    machine --gpus 4x8G --shuffle
    mkdir site
    export SLURM_CONF=$PWD/absent.conf
    program sacctmgr "echo \"\$SLURM_CONF\" >>'$PWD/asked'; cat '$PWD'/\$4.table"
    write_site
    touch site/spank_gpulot.so
    echo "required $PWD/site/spank_gpulot.so shard=1G" >site/plugstack.conf
    cp "$ROOT/src/cluster/slurm/plugin/cli_filter.lua" site
}

teardown() { leave_machine; }

write_site() {
    local file
    for file in slurm.conf gres.conf cgroup.conf; do
        gpulot slurm config --node 'g[01-04]' "$file" >"site/$file"
    done
}

# other_machine SIMULATE-OPTION...: the site is made anew for it.
other_machine() {
    leave_machine
    rm -rf "$BATS_TEST_TMPDIR/machine"
    machine "$@"
    write_site
}

# The device nodes that gres.conf offers as whole cards.
offered() {
    gpulot slurm config gres.conf | sed -n 's|^NodeName=.* Name=gpu .*File=.*/||p' | xargs
}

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

@test "config leaves out a display card and what use_gpus does not name, and check knows why" {
    other_machine --gpus 3x8G --display-card
    contains "$(<site/gres.conf)" "# GPU 0 (Simulated display card) is left out, as it drives a display"
    same "$(CUDA_VISIBLE_DEVICES=1 offered)" "nvidia1 nvidia2 nvidia3"
    same "$(tail -n 1 site/slurm.conf)" "NodeName=g[01-04] Gres=gpu:simulated_8_gib:3,shard:21"
    finds 0 "no job gets it; the plugin hides it"
    GPULOT_USE_GPUS=1,3 finds 0 "note: site/gres.conf: jobs get GPU 2 (nvidia2, Simulated 8 GiB), although use_gpus does not"
    same "$(GPULOT_USE_GPUS=3,1 offered)" "nvidia1 nvidia3"
    GPULOT_USE_GPUS=9 run -1 gpulot slurm config
    contains "$output" "use_gpus: '9' is not"

    # The desktop has 64 MiB of its 1792.
    GPULOT_USE_GPUS=0 run -0 gpulot slurm config --shard 256M gres.conf
    contains "$output" "Name=shard Count=6 "
    GPULOT_USE_GPUS=all write_site
    GPULOT_USE_GPUS=all finds 0 "g02: 4 GPUs, 0 problems"
    finds 0 "jobs get GPU 0 (nvidia0, Simulated display card), although it drives a display"
}

@test "a card that is lost stops config, unless use_gpus leaves it out" {
    touch "$GPULOT_SIM_FAULTS/lost-1"
    gpulot_refuses() { ! gpulot slurm config gres.conf; }
    eventually gpulot_refuses
    run -2 gpulot slurm config
    contains "$output" "GPU 1 does not answer"
    same "$(GPULOT_USE_GPUS=0,2 offered)" "nvidia1 nvidia3"
}

@test "config lists each MIG instance by its own nodes, and gives shards only to whole cards" {
    other_machine --gpus 1x40G/2,1x8G,1x40G/4,1x8G
    same "$(tail -n 1 site/slurm.conf)" "NodeName=g[01-04] Gres=gpu:simulated_8_gib:2,gpu:simulated_40_gib_3g.20gb:2,gpu:simulated_40_gib_1g.10gb:4,shard:14"
    same "$(offered)" "nvidia1 nvidia3"
    same "$(grep -o 'nvidia-cap[0-9]\+' site/gres.conf | sort -u | wc -l)" 12
    grep -Eq 'Type=simulated_40_gib_1g.10gb MultipleFiles=[^,]*/nvidia2(,[^,]*/nvidia-cap[0-9]+){2}$' site/gres.conf
    run -0 check
    same "$output" "g02: 4 GPUs, 0 problems"
    GPULOT_USE_GPUS=0,7 run -0 gpulot slurm config --node a slurm.conf
    same "${lines[-1]}" "NodeName=a Gres=gpu:simulated_40_gib_3g.20gb:2,gpu:simulated_40_gib_1g.10gb:1"

    other_machine --gpus 2x40G/4
    lacks "$(<site/gres.conf)" shard
    run -0 check
    same "$output" "g02: 2 GPUs, 0 problems"
}

@test "check finds MIG instances that are gone, missing, listed as a card, or unconstrained" {
    other_machine --gpus 1x40G/2,1x8G
    cp site/gres.conf intact
    sed -i '3s/nvidia-cap[0-9]\+/nvidia-cap999/g' site/gres.conf
    finds 1 "site/gres.conf:3: $GPULOT_DEVICE_DIR/nvidia0 has no such MIG instance now"
    contains "$output" "note: site/gres.conf: GPU 2 (Simulated MIG 3g.20gb) is missing"
    sed '3s/MultipleFiles=\([^,]*\).*/File=\1/' intact >site/gres.conf
    finds 1 "nvidia0 is in MIG mode, so only its instances can run jobs"
    cp intact site/gres.conf
    : >site/cgroup.conf
    finds 1 "ConstrainDevices=yes keeps a job on its MIG instance"

    write_site
    echo AutoDetect=nvml >site/gres.conf
    finds 1 "the plugin cannot tell which card a share is on"
    sed -i 's/,shard:7//' site/slurm.conf
    finds 0 "0 problems"
}

@test "config keeps AutoDetect=nvml where the site has it, and says if it cannot read the site" {
    echo AutoDetect=nvml >site/gres.conf
    SLURM_CONF=site/slurm.conf run -0 gpulot slurm config --node 'g[01-04]' gres.conf
    same "${lines[0]} ${#lines[@]}" "NodeName=g[01-04] AutoDetect=nvml 9"
    echo nonsense >site/gres.conf
    SLURM_CONF=site/slurm.conf run -0 gpulot slurm config --node g01 gres.conf
    contains "$output" "do not take the present files into account: site/gres.conf:1: "
    contains "$output" AutoDetect=off
}

with_accounting() {
    printf '%s\n' ClusterName=lab AccountingStorageType=accounting_storage/slurmdbd "$@" >>site/slurm.conf
    touch qos.table associations.table
}

@test "config and check add shards to what a site tracks and bills" {
    contains "$(<site/slurm.conf)" $'\n#AccountingStorageTRES=gres/gpu,gres/shard\n'
    with_accounting
    finds 0 "note: site/slurm.conf: neither GPUs nor shards are accounted"
    with_accounting AccountingStorageTRES=license/x,GRES/gpu,gres/gpu:a100 'NodeSet=big Feature=big' \
        'PartitionName=DEFAULT TRESBillingWeights="CPU=1,GRES/gpu=14"' 'PartitionName=all Nodes=ALL' \
        'PartitionName=cpu Nodes=c[1-9]' \
        'PartitionName=typed Nodes=big TRESBillingWeights=gres/gpu:a100=9,gres/gpu:simulated_8_gib=3.5' \
        'PartitionName=free Nodes=g02 TRESBillingWeights=CPU=1,gres/gpu=0' \
        'PartitionName=done Nodes=g02 TRESBillingWeights=gres/gpu=7,GRES/Shard=1'
    SLURM_CONF=site/slurm.conf run -0 gpulot slurm config --node 'g[02-04]' slurm.conf
    same "$(grep -E '^(Accounting|Partition)' <<<"$output")" \
        'AccountingStorageTRES=license/x,GRES/gpu,gres/gpu:a100,gres/shard
PartitionName=all TRESBillingWeights="CPU=1,GRES/gpu=14,gres/shard=2"
PartitionName=typed TRESBillingWeights="gres/gpu:a100=9,gres/gpu:simulated_8_gib=3.5,gres/shard=0.5"'
    finds 1 "problem: site/slurm.conf: GPUs are accounted and shards are not"
    contains "$output" "site/slurm.conf:17: partition all bills GPUs and not shards"
    contains "$output" "Slurm records no gres/gpumem"
    contains "$output" "3 problems"
    without_plugin
    finds 0 "0 problems"
}

@test "check finds the limits on GPUs that shares escape, and says if it cannot ask" {
    with_accounting AccountingStorageTRES=gres/gpu,gres/shard
    printf '%s\n' 'normal||||||||' 'short|||||||cpu=8,gres/gpu=2|' 'done|gres/gpu=1,gres/shard=7|||||||' \
        'other|gres/gpu:a100=1|||||||' >qos.table
    printf '%s\n' 'lab|cpu only|||gres/gpu=0|||||' 'lab|bio|ann|gpu||||gres/gpu=1||' >associations.table
    finds 1 "sacctmgr modify qos where name=short set MaxTRESPerUser=gres/shard=14"
    contains "$output" "modify account where 'name=cpu only' cluster=lab set GrpTRES=gres/shard=0"
    contains "$output" "modify user where name=ann cluster=lab account=bio partition=gpu set MaxTRES=gres/shard=7"
    contains "$output" "3 problems"
    same "$(sort -u asked)" site/slurm.conf
    seq -f 'q%g|gres/gpu=1|||||||' 500 >qos.table
    finds 1 "shares escape 480 more such limits"
    rm qos.table
    finds 0 "gave no answer, so see for yourself"
}

@test "no GRES defined" {
    : >site/gres.conf
    finds 1 "problem: site/gres.conf: no GRES is defined for g02 (no line has Name=gpu)"
    sed -i 's/ Gres=.*//' site/slurm.conf
    finds 1 "problem: site/slurm.conf:9: no GRES is defined for g02 (it has no Gres=gpu), so the plugin hides all"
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
    finds 1 "site/slurm.conf:9: GPU 3 (nvidia0, Simulated 8 GiB) is missing from the node's Gres="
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
    unset SLURM_CONF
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
