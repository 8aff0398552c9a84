#!/usr/bin/env bats
# What logind removes at a logout or a reboot, and an NFS server that stops answering.
# shellcheck disable=SC2016

load common

setup_file() {
    guest_start
    in_guest <<'END'
# A job that keeps three things in memory, and looks for them when there is a NAME.end.
install /dev/stdin /usr/local/bin/loader <<'JOB'
#!/bin/bash -e
touch "/dev/shm/$1" "$XDG_RUNTIME_DIR/$1"
segment=$(ipcmk --shmem 4096)
gpu-client touch "$1.ready" until "$1.end"
ls "/dev/shm/$1" "$XDG_RUNTIME_DIR/$1"
ipcrm --shmem-id "${segment##* }"
JOB
# So that logind cleans up at once, and is as strict as it can be. RemoveIPC is on by default.
printf '%s\n' UserStopDelaySec=0 KillUserProcesses=yes >>/etc/systemd/logind.conf
systemctl restart systemd-logind
systemctl start gpulot
eventually test -S /var/lib/gpulot/socket
END
}

teardown_file() { guest_stop; }
teardown() { show_journal_if_failed; }

@test "a job keeps its shared memory and runtime directory through logouts, even with no daemon" {
    login user1 'gpulot submit --name first -- loader first; eventually test -e first.ready'
    in_guest 'systemctl stop gpulot'
    login user1 'test -e /dev/shm/first'
    in_guest <<'END'
eventually sh -c '! loginctl --lines 0 user-status user1 | grep sshd'
grep 'gpulot-.*scope/job-' "/proc/$(pgrep -x loader)/cgroup"
same "$(loginctl show-user user1 --value -p Linger)" no
touch ~user1/first.end
# When the job has ended, logind cleans up as usual.
eventually logged_out user1
eventually test ! -e /dev/shm/first
systemctl start gpulot
as user1 'gpulot wait first'
END
}

@test "a job that starts when its user is not logged in has a runtime directory" {
    in_guest <<'END'
logged_out user1
as user1 'touch later.end; XDG_RUNTIME_DIR=/run/user/$UID gpulot submit --wait -- loader later'
END
}

@test "data that was staged in /dev/shm stays for a waiting job" {
    login user2 <<'END'
echo staged >/dev/shm/input
gpulot submit --name reader --hold -- cat /dev/shm/input
eventually sh -c 'loginctl --lines 0 user-status | grep hold-session'
END
    in_guest <<'END'
eventually sh -c '! loginctl --lines 0 user-status user2 | grep sshd'
as user2 'gpulot release reader; gpulot wait reader; same "$(gpulot logs reader)" staged'
eventually logged_out user2
END
}

@test "a job has its shared memory for its grace at a reboot, which is not taken for a power cut" {
    in_guest 'install_witness; echo "kill_grace = 80s" >/etc/gpulot.conf; systemctl restart gpulot'
    login user1 <<'END'
touch /dev/shm/batch "$XDG_RUNTIME_DIR/batch"
WHEN_SAVED='ls /dev/shm/batch $XDG_RUNTIME_DIR/batch >kept' gpulot submit -- witness saver 8
eventually test -e saver.ready
gpulot submit --name just-before --wait -- true
END
    guest reboot
    in_guest 'systemctl start gpulot; journalctl --boot -1 --output cat >previous; same "$(grep "timed out" previous)" ""'
    as user1 'same "$(xargs <saver), $(wc -l <kept), $(of just-before .reason)" "TERM saved, 2, null"'
}

@test "doctor says when shared memory is not safe, and jobs run all the same" {
    in_guest <<'END'
logout_finding() { as user2 "$1 gpulot doctor" | grep -A 2 ' logout '; }
contains "$(logout_finding GPULOT_HOME=own)" "loginctl enable-linger user2"
systemctl mask --runtime --now systemd-logind
as user2 'gpulot submit --wait -- true'
systemctl unmask --runtime systemd-logind
contains "$(logout_finding)" "logind opened no session"
END
}

@test "jobs that are starting on a dead NFS mount can be cancelled, in any order" {
    in_guest <<'END'
mount_nfs
as user1 'cd /nfs; for name in one two; do gpulot submit --name $name --hold --output $name.log -- true; done'
rpc.nfsd 0
stuck_keepers_are() { [[ $(pgrep -c --runstates D -f '^gpulot keeper') == "$1" ]]; }
as user1 'gpulot release one'
eventually stuck_keepers_are 1
as user1 'gpulot release two'
eventually stuck_keepers_are 2
as user1 'timeout 120 gpulot cancel two; timeout 120 gpulot cancel one
    same "$(gpulot queue one two | grep -c "cancelled .* it hung while starting")" 2
    eventually claimed_is "0 0 0 0"'
eventually stuck_keepers_are 0
END
}
