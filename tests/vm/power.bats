#!/usr/bin/env bats
# Power cuts, under the system daemon and under a user's own daemon whose store is on NFS.
# shellcheck disable=SC2016

load common

setup_file() {
    guest_start
    in_guest 'systemctl enable --quiet --now gpulot; mount_nfs; sync'
}

teardown_file() { guest_stop; }
teardown() { show_journal_if_failed; }

@test "after a power cut every job that was accepted is there, and none runs twice" {
    login user1 <<'END'
gpulot submit --name running --gpus 4 -- sh -c 'echo >>starts; sync starts .; gpu-client until never'
eventually test -s starts
gpulot submit --name waiting -- true
export GPULOT_HOME=/nfs/queue
gpulot submit --name on-nfs --hold -- true
END
    guest cut
    guest boot
    as user1 <<'END'
gpulot wait waiting
same "$(states) $(wc -l <starts)" "lost done 1"
same "$(of running .reason)" "the machine went down while it ran"
export GPULOT_HOME=/nfs/queue
gpulot release on-nfs
gpulot wait
same "$(states)" done
END
}
