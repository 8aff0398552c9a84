#!/usr/bin/env bats
# Today's .deb is installed over the last release's, while the system daemon has jobs.
# shellcheck disable=SC2016

load common

setup_file() {
    local status=0 complaint=$BATS_FILE_TMPDIR/complaint
    RELEASED=$("$VM/../../scripts/build-released" deb 2>"$complaint") || status=$?
    ((status == 0 || status == 77)) || { cat "$complaint" && false; }
    export RELEASED
    [[ ! $RELEASED ]] || guest_start "$RELEASED"
}

setup() { [[ $RELEASED ]] || skip "$(cat "$BATS_FILE_TMPDIR/complaint")"; }
teardown_file() { guest_stop; }
teardown() { [[ ! $RELEASED ]] || show_journal_if_failed; }

@test "running and waiting jobs come through an upgrade of the package" {
    # The release had no gpu-client.
    dpkg-deb --fsys-tarfile "$(deb_under_test)" | tar -xO ./usr/lib/gpulot/clients/gpu-client |
        copy_to_guest /dev/stdin /usr/local/bin/gpu-client
    in_guest 'chmod 755 /usr/local/bin/gpu-client; install_witness'
    in_guest 'systemctl enable --quiet --now gpulot; eventually test -S /var/lib/gpulot/socket'
    as user1 <<'END'
gpulot submit --name running --gpu-mem 1G --mem 200M -- \
    sh -c 'echo began >>starts; gpu-client alloc 300 touch running.ready until go check'
gpulot submit --name long --gpu-mem 1G -- witness long 2
gpulot submit --name waiting --after running -- cp /proc/self/cgroup place
eventually ls running.ready long.ready
END
    local old
    old=$(in_guest 'systemctl show --value -p MainPID gpulot')
    guest_install "$(deb_under_test)"
    [[ $(in_guest 'systemctl show --value -p MainPID gpulot') != "$old" ]]
    as user1 <<'END'
same "$(states)" "running running pending"
touch go
gpulot wait running waiting
same "$(cat starts)" began
grep 'gpulot-.*scope/job-3-1' place
same "$(cat /sys/fs/cgroup/gpulot.slice/cpu.weight)" 1000
END
}

@test "a job from before the upgrade gets one SIGTERM at the next reboot" {
    guest reboot
    as user1 'same "$(xargs <long), $(of long .reason)" "TERM saved, a shutdown of the machine ended it"'
}

@test "removing the package ends no job, and leaves no unit once the job has ended" {
    in_guest <<'END'
as user1 'holder last; eventually test -e last.ready'
dpkg --remove gpulot
pgrep -x gpu-client
touch ~user1/last.end
eventually sh -c '! systemctl list-units "gpulot*.scope" gpulot.service | grep gpulot'
END
}
