#!/usr/bin/env bats
# What `make dist` left in dist/, and a fresh clone, each installed outside the checkout and used
# by an ordinary user.

load ../cli/common

setup() {
    sandbox
    DIST=$ROOT/dist
    PUBLIC=$(mktemp -d /tmp/gpulot-test-XXXXXX)
    chmod 755 "$PUBLIC"
    export HOME="$PUBLIC/a user's home"
    mkdir -p "$HOME/work/bin"
    cd "$HOME/work" || return
    cp "$BATS_TEST_DIRNAME/main-job" bin
    "$ROOT/scripts/make-jobs" 90 jobs
    AS=() TERMINAL=()
    if ((EUID == 0)); then
        chown -R daemon: "$HOME"
        AS=(setpriv --reuid daemon --regid daemon --clear-groups)
    fi
}

teardown() {
    ((!${#TERMINAL[@]})) || as_user "${TERMINAL[@]}" kill-server || true
    [[ ! ${DEB_INSTALLED:-} ]] || dpkg --purge gpulot
    cd / && rm -rf "$PUBLIC"
}

# With nothing of the checkout on its PATH.
as_user() {
    "${AS[@]}" env -i "HOME=$HOME" PATH=/usr/bin:/bin "$@"
}

does_the_main_job() {
    run -0 as_user timeout 200 bin/main-job "$1"
    same "$(grep -v '^gpulot: ' <<<"$output")" $'running: 30\ndone: 90\ncap: ok refused\nfence: 1\nsrun: step'
}

# checks_itself GPULOT GROUP...
checks_itself() {
    run -0 as_user "$1" simulate --gpus 2x8G -- "$1" selftest --log report "${@:2}"
    contains "$(cat report)" "ok - [user] probe: "
    contains "$(cat report)" " 0 failed, "
    lacks "$(cat report)" "$HOME"
}

shows() {
    as_user "${TERMINAL[@]}" capture-pane -p | grep -F "$1"
}

# is_complete PREFIX
is_complete() {
    "$ROOT/packaging/check-symbols" "$1/lib/gpulot"
    contains "$(as_user man -M "$1/share/man" gpulot submit)" --gpu-mem
    ls "$1"/share/{bash-completion/completions/gpulot,zsh/*/_gpulot,fish/vendor_completions.d/gpulot.fish}
    ls "$1"/share/doc/gpulot/{README.md,LICENSE,docs/how-to/install.md,licences/{csv,inih,jansson,ncurses,sqlite3}}
    diff -r -x __pycache__ -x ".*_cache" "$ROOT/python" "$1/share/gpulot/python"
    [[ ! -e /usr/include/slurm/spank.h ]] || ls "$1/lib/gpulot/spank_gpulot.so"
}

unpack_tarball() {
    as_user mkdir "$1"
    as_user tar -xz --strip-components 1 -C "$1" < <(cat "$DIST"/gpulot-*.tar.gz)
}

@test "the tarball works in a home directory with spaces, once moved, through a link" {
    (cd "$DIST" && sha256sum --check SHA256SUMS)
    unpack_tarball "$HOME/first"
    mv "$HOME/first" "$HOME/my tools"
    ln -s "$HOME/my tools/bin/gpulot" "$HOME/gp"
    does_the_main_job "$HOME/gp"
    is_complete "$HOME/my tools"
    "$ROOT/packaging/check-symbols" "$HOME/my tools"
}

@test "the tarball runs all its checks with no compiler, jq or Python, and reports no private name" {
    unpack_tarball "$HOME/my tools"
    mkdir tools
    ln -s /usr/bin/* tools
    rm -f tools/{cc,gcc*,*-gcc*,clang*,make,cmake,jq,python*,perl*,setpriv,pgrep,ps,timeout}
    run -0 as_user "PATH=$PWD/tools" "$HOME/my tools/bin/gpulot" simulate --gpus 2x8G -- gpulot selftest
    local report
    report=$(cat gpulot-selftest-*.log)
    contains "$report" "THE CARDS WERE SIMULATED"
    contains "$report" "ok - [user] main-job: 12 scripts run once each, within their lots ("
    contains "$report" "# skip this user has no python3 that runs"
    contains "$report" " 0 not reached"
    lacks "$report" "$PUBLIC"
    run -1 grep -E 'GPU-[0-9a-f]{8}' <<<"$report"
}

@test "with only the tarball, a job's memory shows in top, and more than the lot is refused" {
    unpack_tarball "$HOME/tools"
    local machine=("$HOME/tools/bin/gpulot" simulate --gpus 1x8G --)
    run -1 as_user "${machine[@]}" gpulot run --gpu-mem 2G -- gpu-client alloc 3000
    contains "$output" CUDA_ERROR_OUT_OF_MEMORY

    TERMINAL=(tmux -S "$HOME/tmux" -f /dev/null)
    local pid
    pid=$(as_user "${TERMINAL[@]}" new-session -d -P -F '#{pane_pid}' "${machine[@]}" \
        sh -c 'gpulot submit --gpu-mem 2G --array 1-3 -- gpu-client alloc 1200 hold && gpulot top' 3>&-)
    eventually shows "4.1G  6.0G"
    as_user "${TERMINAL[@]}" send-keys q
    eventually gone "$pid"
}

@test "the check of symbols refuses a program that needs a later glibc, or another library" {
    echo 'int main(void) { return 0; }' | cc -x c - -o bin/modern -Wl,--no-as-needed -ltinfo
    run -1 "$ROOT/packaging/check-symbols" bin
    contains "$output" "modern: needs GLIBC_2.34"
    contains "$output" "modern: needs libtinfo.so"
}

# The system there is the sysroot's loader and libraries, and a static BusyBox.
@test "the tarball queues, fences, caps and draws where glibc 2.17 is all there is" {
    local libraries=$ROOT/build-dist/libraries old=$PUBLIC/old
    mkdir -p "$old"/{bin,etc,lib64,opt,proc,dev,tmp,var/tmp}
    cp -a "$libraries"/sysroot/lib64/{ld-,libc[.-],libdl,libm[.-],libpthread,librt,libnss_files}*so* "$old/lib64"
    ln -s lib64 "$old/lib"
    cp "$(command -v busybox)" "$old/bin"
    ln -s busybox "$old/bin/sh"
    tar -xzf "$DIST"/gpulot-*.tar.gz --strip-components 1 -C "$old/opt"
    install -D /lib/terminfo/v/vt100 "$old/usr/share/terminfo/v/vt100"
    cat >"$old/bin/story" <<'END'
set -e
/lib64/libc.so.6 | head -n 1
gpulot submit --gpu-mem 2G --array 1-12 -- gpu-client try 1000 try 1000 >/dev/null
gpulot wait
echo cap: $(gpulot logs 12)
echo fence: $(gpulot run -- sh -c 'unset CUDA_VISIBLE_DEVICES; gpu-client count')
gpulot report
driver-probe plain.on_card
END
    local machine=(timeout --foreground 200 bwrap --ro-bind "$old" / --dev /dev --bind /proc /proc --tmpfs /tmp
        --tmpfs /var/tmp --chdir /tmp --setenv HOME /tmp --setenv PATH /bin --setenv TERM vt100
        /opt/bin/gpulot simulate --gpus 2x8G --)
    run -0 as_user "${machine[@]}" sh /bin/story
    contains "$output" "version 2.17"
    contains "$output" "12 done"
    contains "$output" "plain.on_card: yes"
    contains "$output" $'cap: ok refused\nfence: 1'

    TERMINAL=(tmux -S "$HOME/tmux" -f /dev/null)
    local pid
    pid=$(as_user "${TERMINAL[@]}" new-session -d -P -F '#{pane_pid}' "${machine[@]}" gpulot top 3>&-)
    eventually shows "8 GiB"
    as_user "${TERMINAL[@]}" send-keys q
    eventually gone "$pid"
}

@test "the .deb installs, works and goes away again" {
    ((EUID == 0)) || skip "only root can install a package"
    [[ ! -e /usr/bin/gpulot ]] || skip "gpulot is installed here already"
    DEB_INSTALLED=true
    dpkg --install "$DIST"/gpulot_*.deb
    does_the_main_job gpulot
    checks_itself gpulot probe main-job
    grep -x 'ExecStart="/usr/bin/gpulot" daemon system' /usr/lib/systemd/system/gpulot.service
    local files file
    files=$(dpkg --listfiles gpulot | grep gpulot)
    dpkg --remove gpulot
    for file in $files; do
        [[ ! -e $file ]]
    done
    # From a copy, since a minimal system has dpkg leave out manuals.
    dpkg-deb --extract "$DIST"/gpulot_*.deb "$PUBLIC/deb"
    is_complete "$PUBLIC/deb/usr"
}

@test "the .rpm works when unpacked, and does not offer the simulated driver to other packages" {
    mkdir "$PUBLIC/rpm"
    rpm2cpio "$DIST"/gpulot-*.rpm | (cd "$PUBLIC/rpm" && cpio --quiet -id)
    chmod -R a+rX "$PUBLIC/rpm"
    does_the_main_job "$PUBLIC/rpm/usr/bin/gpulot"
    checks_itself "$PUBLIC/rpm/usr/bin/gpulot" probe main-job
    is_complete "$PUBLIC/rpm/usr"
    grep -x 'ExecStart="/usr/bin/gpulot" daemon system' "$PUBLIC/rpm/usr/lib/systemd/system/gpulot.service"
    run -0 rpm --dbpath "$PUBLIC/rpmdb" --query --provides --package "$DIST"/gpulot-*.rpm
    contains "$output" "gpulot = "
    lacks "$output" libcuda
}

@test "a clone installs without root, and works once the clone is gone" {
    git clone --quiet "file://$ROOT" "$HOME/the source"
    ((EUID != 0)) || chown -R daemon: "$HOME/the source"
    as_user make -C "$HOME/the source" install PREFIX='~/.local'
    rm -rf "$HOME/the source"
    does_the_main_job "$HOME/.local/bin/gpulot"
    checks_itself "$HOME/.local/bin/gpulot" probe
}
