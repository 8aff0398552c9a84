#!/usr/bin/env bats
# The Python package, installed by pip and used with the real libraries. GPULOT_CLIENTS_PYTHON names a
# Python that has them: see docs/internals/testing.md.

load ../cli/common
load ../cli/queue
load ../cli/users

setup_file() {
    [[ ${GPULOT_CLIENTS_PYTHON:-} ]] || return 0
    export CLIENTS=$GPULOT_CLIENTS_PYTHON
    SITE=$(mktemp -d /tmp/gpulot-test-XXXXXX)
    export SITE
    chmod 755 "$SITE"
    pip_install "$SITE" "$BATS_TEST_DIRNAME/../../python"
}

teardown_file() {
    [[ ! ${SITE:-} ]] || rm -rf "$SITE"
}

setup() {
    [[ ${CLIENTS:-} ]] || skip "GPULOT_CLIENTS_PYTHON does not name a Python with the libraries"
    sandbox
    export PYTHONPATH=$SITE PYTHONDONTWRITEBYTECODE=1
}

teardown() {
    end_users
    end_everything
}

# pip_install DIRECTORY WHAT
pip_install() {
    "$CLIENTS" -m pip install --quiet --no-index --no-build-isolation --no-deps --no-cache-dir \
        --disable-pip-version-check --root-user-action ignore --target "$1" "$2"
}

# pytest_passes FILE
pytest_passes() {
    machine --gpus 2x8G --cpus 16
    timeout 300 "$CLIENTS" -m pytest --quiet -p no:cacheprovider --basetemp "$PWD/pytest" \
        "$BATS_TEST_DIRNAME/$1"
}

@test "the plain calls" {
    pytest_passes test_queue.py
}

@test "the Executor" {
    pytest_passes test_executor.py
}

@test "programs that exit, are interrupted or are killed" {
    pytest_passes test_programs.py
}

@test "Hydra and joblib" {
    pytest_passes test_libraries.py
}

@test "a Jupyter kernel" {
    pytest_passes test_jupyter.py
}

@test "pip installs the package from a git URL, with its types and the program's version" {
    git init --quiet repository
    cp -r "$ROOT/python" repository
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@localhost commit --quiet -m python
    pip_install site "git+file://$PWD/repository#subdirectory=python"
    ls site/gpulot/py.typed site/hydra_plugins/gpulot_launcher/__init__.py
    ls -d "site/$(gpulot --version | cut -d ' ' -f 1,2 | tr ' ' -).dist-info"
}

@test "an Executor works under the system daemon, in a private directory" {
    lab --gpus 2x8G
    serve_all
    as 61002 gpulot submit --hold -- true
    cat >"$PUBLIC/calls.py" <<'PYTHON'
import glob, os, tempfile, gpulot
with gpulot.Executor(gpu_mem="1G") as pool:
    print(*pool.map(lambda _: os.getuid(), range(2)))
    for path in glob.glob(tempfile.gettempdir() + "/gpulot-python-*"):
        print(oct(os.stat(path).st_mode))
print([job.id for job in gpulot.jobs(finished=True)])
PYTHON
    run -0 as 61001 env TMPDIR="$PUBLIC/home-61001" timeout 60 "$CLIENTS" "$PUBLIC/calls.py"
    same "$output" $'61001 61001\n0o40700\n[2, 3]'
}
