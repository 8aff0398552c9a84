# shellcheck shell=bash
# What the tests against NVIDIA's and others' real software share. scripts/fetch-nvidia fetches
# that software, and describes the directory that holds it.

load ../cli/common
load ../cli/queue

NVIDIA=${GPULOT_NVIDIA_CACHE:-/var/tmp/gpulot-nvidia}

# For setup: a sandbox, with $PYTHON as the Python that has the real packages, and $CLIENTS as the
# directory of our programs for it.
nvidia_sandbox() {
    if ((EUID == 0)); then
        echo "as root, NVIDIA's libraries make nodes in /dev: use tests/run nvidia" >&2
        return 1
    fi
    if [[ ! -e $NVIDIA/python/fetched ]]; then
        echo "$NVIDIA lacks the software under test: run scripts/fetch-nvidia" >&2
        return 1
    fi
    sandbox
    export PYTHON=$NVIDIA/python/bin/python CLIENTS=$BATS_TEST_DIRNAME/clients
}

# real_driver VERSION: the rest of the test finds that driver's libraries and programs first.
real_driver() {
    [[ -e $NVIDIA/$1/lib/libcuda.so.1 ]] || return
    export LD_LIBRARY_PATH=$NVIDIA/$1/lib PATH=$NVIDIA/$1/bin:$PATH
}
