#!/usr/bin/env bats
# One ordinary reboot, under the jobs of the system daemon and of users' own daemons.
# shellcheck disable=SC2016

load common

setup_file() {
    guest_start
    in_guest <<'END'
install_witness
echo 'kill_grace = 80s' >/etc/gpulot.conf
# No target waits for a mount that is `nofail`. This one's unit has a backslash in its name.
truncate -s 16M /srv/disk && mkfs.ext4 -q /srv/disk
echo '/srv/disk /data-disk ext4 loop,nofail 0 0' >>/etc/fstab
mount_nfs
systemctl start /data-disk && chmod 777 /data-disk
systemctl enable --quiet --now gpulot
eventually test -S /var/lib/gpulot/socket
END
    login user1 <<'END'
(cd /nfs && gpulot submit --name nfs --gpu-mem 6G -- witness nfs 8)
gpulot submit --name local --gpu-mem 6G -- witness local 2
gpulot submit --name data --gpus 0 -- witness /data-disk/data 8
printf '#!/bin/sh\nexec witness requeued 0\n' >requeued.sh
WHEN_SAVED='scontrol requeue $SLURM_JOB_ID' gpulot submit --name requeued --gpus 0 requeued.sh
eventually ls /nfs/nfs.ready local.ready /data-disk/data.ready requeued.ready
gpulot submit --name waiting --gpus 3 --array 1-3 -- sh -c 'cat /proc/sys/kernel/random/boot_id >>waiting'
END
    login user2 <<'END'
cd /nfs
export GPULOT_HOME=~/own
gpulot submit --name own --gpus 0 -- witness own 8
gpulot submit --name waiting --gpus 3 -- cp /proc/sys/kernel/random/boot_id own-waiting
export GPULOT_HOME=~/stopped
gpulot submit --name alone --gpus 0 -- witness alone 8
eventually ls own.ready alone.ready
gpulot daemon stop
# Their systemd is stopped only after this, when user1's jobs have long left their GPUs.
setsid gpulot run --gpus 0 -- witness ~/foreground 20 >/dev/null 2>&1 &
eventually ls ~/foreground.ready
END
    guest reboot
}

teardown_file() { guest_stop; }
teardown() { show_journal_if_failed; }

@test "the system daemon's jobs get one SIGTERM, and their grace while their file systems are there" {
    in_guest 'systemctl start /data-disk; same "$(cat /srv/nfs/nfs ~user1/local /data-disk/data | xargs)" "TERM saved TERM saved TERM saved"'
}

@test "their state says that a shutdown ended them, though they exited with 0" {
    same "$(as user1 'gpulot queue --json nfs local data' | jq -r '.[] | .state + ": " + .reason' | uniq -c | xargs)" \
        "3 lost: a shutdown of the machine ended it"
}

@test "a job can have itself requeued during its grace" {
    as user1 'same "$(of requeued "[.state, .attempts] | join(\" \")") $(xargs <requeued)" "running 2 TERM saved"'
}

@test "waiting jobs start after the reboot, and not during the shutdown" {
    as user1 'gpulot wait waiting; same "$(uniq -c waiting | xargs)" "3 $(cat /proc/sys/kernel/random/boot_id)"'
}

@test "the jobs of a user's own daemon get the same, and no SIGHUP, even if the daemon was stopped" {
    as user2 <<'END'
same "$(cat /srv/nfs/own /srv/nfs/alone | xargs)" "TERM saved TERM saved"
same "$(GPULOT_HOME=~/stopped of alone '.state + ": " + .reason')" "lost: a shutdown of the machine ended it"
export GPULOT_HOME=~/own
same "$(of own '.state + ": " + .reason')" "lost: a shutdown of the machine ended it"
gpulot wait waiting
cmp /nfs/own-waiting /proc/sys/kernel/random/boot_id
END
}

@test "gpulot run does not repeat the signals that its login gets" {
    as user2 'same "$(sort foreground | xargs)" "HUP TERM saved"'
}

@test "the shutdown had to kill nothing, and found no file system busy" {
    run -0 in_guest 'journalctl --boot -1 --output cat'
    contains "$output" "Unmounted nfs.mount"
    lacks "$output" "timed out"
    lacks "$output" "Failed unmounting nfs"
}
