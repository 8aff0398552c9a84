#!/usr/bin/env bats
# Debian's Slurm with ConstrainDevices=yes under cgroup v2, set up as the how-to for the plugin says.
# shellcheck disable=SC2016

load common

setup_file() {
    guest_start
    in_guest 'test -e /usr/lib/gpulot/spank_gpulot.so' || skip "the plugin was not built; install libslurm-dev"
    in_guest <<'END'
# A cgroup can deny only real devices, so each card's file becomes a loop device with its contents.
for node in "$GPULOT_DEVICE_DIR"/nvidia[0-9]; do
    file=/srv/${node##*/}
    mv "$node" "$file" && truncate -s 4K "$file"
    mknod -m 666 "$node" b $(stat -c '%Hr %Lr' "$(losetup --find --show "$file")")
done
ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, Slurm resolves no name
cd /etc/slurm
for file in {gres,slurm,cgroup,plugstack}.conf; do
    gpulot slurm config --node vm $file >$file
done
cp /usr/lib/gpulot/cli_filter.lua .
sed -i 's/^NodeName=vm /&CPUs=2 RealMemory=1500 /' slurm.conf
cat >>slurm.conf <<CONF
ClusterName=vm
SlurmctldHost=vm
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MessageTimeout=100
MailProg=/bin/true
PartitionName=gpu Nodes=vm Default=YES
CONF
cp /etc/environment /etc/default/slurmd
mount_nfs
systemctl start munge slurmctld slurmd
eventually sh -c 'sinfo --noheader --format %t | grep -x idle'
END
}

teardown_file() { guest_stop; }
teardown() { show_journal_if_failed; }

@test "gpulot slurm check finds nothing wrong" {
    same "$(in_guest 'gpulot slurm check')" "vm: 4 GPUs, 0 problems"
}

@test "a share is capped, and on Slurm's card, beside a job that has two whole cards" {
    login user1 <<'END'
sbatch --gres=gpu:2 --wrap 'env -u CUDA_VISIBLE_DEVICES gpu-client uuids >whole; gpu-client touch ready until end'
eventually test -e ready
srun --quiet --gpu-mem=2G sh -c 'gpu-client total try 1500 try 1500; env -u CUDA_VISIBLE_DEVICES gpu-client uuids' >share
touch end
uuid() { head -c 40 "/srv/nvidia$1" && echo; }
same "$(cat whole)" "$(uuid 0; uuid 1)"
same "$(xargs <share)" "2048 ok refused $(uuid 2)"
END
}

@test "the watchdog kills a share that gets around its cap" {
    as user1 <<'END'
srun --quiet --gpu-mem=1G env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 3000 hold 2>killed && exit 1
contains "$(cat killed)" "killed for using"
END
}

@test "without the plugin too, Slurm's cgroup really denies the other cards" {
    in_guest 'mv /etc/slurm/plugstack.conf /etc/slurm/plugstack.off'
    run as user1 'srun --quiet --gres=gpu:1 sh -c "head -c 4 \$GPULOT_DEVICE_DIR/nvidia0 && cat \$GPULOT_DEVICE_DIR/nvidia3"'
    in_guest 'mv /etc/slurm/plugstack.off /etc/slurm/plugstack.conf'
    contains "$output" "GPU-"
    contains "$output" "nvidia3: Operation not permitted"
}

@test "a pack on NFS runs each script once, in queues that stay in Slurm's cgroup" {
    login user1 <<'END'
mkdir /nfs/pack && cd /nfs/pack
for i in 1 2 3 4; do
    printf '#!/bin/sh\n#SBATCH --time=5\ngpu-client alloc 1500 && cat /proc/self/cgroup >>ran%s\n' $i >$i.sbatch
done
gpulot slurm pack --gpu-mem 2G --wait ?.sbatch
same "$(grep -c slurmstepd ran? | xargs)" "ran1:1 ran2:1 ran3:1 ran4:1"
END
}
