#!/usr/bin/env bats
# The cap in front of NVIDIA's real libraries. The hooked names come from the cap itself, and the
# right answers from the driver without the cap.

load common

DRIVERS=(535 575 595)

setup() {
    nvidia_sandbox
    CAP=$BUILD/lib/gpulot/libgpulot-cap.so
    functions_of "$CAP" >hooked
}

# functions_of LIBRARY: the CUDA and NVML functions that it exports.
functions_of() {
    nm -D --defined-only "$1" | awk '$2 == "T" && $3 ~ /^(cu|nvml)[A-Z]/ { print $3 }' | sort
}

# Turns exported names into those that cuGetProcAddress knows.
without_suffixes() {
    sed -E 's/(_v[0-9]+)?(_ptsz|_ptds)?$//' | sort -u
}

# gives_exactly_the_hooks METHOD LIBRARY: with the cap, a lookup of the names in the file `names`
# gives the hook for the function that it gave without, or that very function if it has no hook.
# Each hook that the library has a function for must come up.
gives_exactly_the_hooks() {
    driver-lookups "$1" "$2" <names >plain
    LD_PRELOAD=$CAP driver-lookups "$1" "$2" <names >capped
    awk 'NR == FNR { hooked[$1]; next } $3 in hooked { $2 = "cap" } 1' hooked plain | diff - capped
    lacks "$(cat plain)" "driver -"
    functions_of "$2" | comm -12 - hooked >expected
    [[ -s expected ]]
    awk '$2 == "cap" { print $3 }' capped | sort -u | diff expected -
}

# new_exports: those on standard input that are neither hooked nor in unhooked.txt.
new_exports() {
    "$PYTHON" "$BATS_TEST_DIRNAME/find-unhooked.py" hooked "$BATS_TEST_DIRNAME/unhooked.txt"
}

all_exports() {
    local driver
    for driver in "${DRIVERS[@]}"; do
        functions_of "$NVIDIA/$driver/lib/libcuda.so.1"
    done
}

@test "dlsym gives the hook for each hooked function of each driver, and no other" {
    local driver
    for driver in "${DRIVERS[@]}"; do
        echo "driver $driver:"
        real_driver "$driver"
        # With the hooks that this driver is too old for, which must not be found.
        functions_of "$NVIDIA/$driver/lib/libcuda.so.1" | sort -u - hooked >names
        gives_exactly_the_hooks dlsym "$NVIDIA/$driver/lib/libcuda.so.1"
    done
}

@test "both forms of cuGetProcAddress give the right hook for every name, version and stream flag" {
    local driver
    for driver in "${DRIVERS[@]}"; do
        echo "driver $driver:"
        real_driver "$driver"
        functions_of "$NVIDIA/$driver/lib/libcuda.so.1" | cat - hooked | without_suffixes >names
        gives_exactly_the_hooks address "$NVIDIA/$driver/lib/libcuda.so.1"
    done
}

@test "every hook stands for a function that a real library has" {
    { all_exports && functions_of "$NVIDIA/535/lib/libnvidia-ml.so.1"; } | sort -u >real
    same "$(comm -23 hooked real)" ""
}

@test "each function of each driver is hooked, or listed with the reason why it need not be" {
    all_exports | new_exports
}

@test "a new function that could take memory is noticed" {
    local name
    for name in cuMemAlloc_v3 cuMemAllocPitch_v2_ptsz cuMemAllocTiered cuBlueCtxCreate cuMemGetSparePool cuGrow; do
        run -1 new_exports < <(all_exports && echo "$name")
        same "$output" "$name is neither hooked nor listed"
    done
    sed -i /^cuMemAllocManaged$/d hooked
    run -1 new_exports < <(all_exports)
    same "$output" "cuMemAllocManaged is neither hooked nor listed"
}

@test "NVML's memory call is hooked in every form that the real library has" {
    local library=$NVIDIA/535/lib/libnvidia-ml.so.1
    real_driver 535
    functions_of "$library" >names
    gives_exactly_the_hooks dlsym "$library"
    # No NVML newer than 535 is at hand, but nvidia-ml-py names the forms that there are.
    "$PYTHON" -c 'import inspect, pynvml; print(inspect.getsource(pynvml))' |
        grep -Po '(?<=_nvmlGetFunctionPointer\(")\w+' | sort -u - names |
        grep -E '^nvmlDeviceGetMemoryInfo' >forms
    contains "$(cat forms)" nvmlDeviceGetMemoryInfo_v2
    same "$(comm -23 forms hooked)" ""
}
