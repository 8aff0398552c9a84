#!/usr/bin/env bats
# Only src/nvidia spells NVIDIA's names, and the check notices if another folder does.
# shellcheck disable=SC2154

load ../common

setup() {
    sandbox
    mkdir -p src/node src/cap
}

@test "the source keeps NVIDIA's names in src/nvidia" {
    "$ROOT/scripts/check-vendor-names" "$ROOT"
}

@test "each kind of name is found, with its line" {
    for line in 'open("/dev/nvidiactl");' 'f("%s/nvidia%d");' 'f("../proc/driver/nvidia/gpus");' \
        'dlopen("libcuda.so.1");' 'run("nvidia-smi");' 'cuInit(0);' 'dlsym(f, "nvmlInit_v2");' \
        'getenv("CUDA_VISIBLE_DEVICES");' 'f("NVIDIA_VISIBLE_DEVICES");' 'if (xid == 79)' \
        'if (sample->driver < 575)' 'say("needs driver 570");' '#include "nvidia/nvml.h"'; do
        printf '%s\n' "f('\"');" "$line" >src/node/a.c
        run -1 "$ROOT/scripts/check-vendor-names" .
        contains "$output" "src/node/a.c:2: "
    done
}

@test "comments, advice to run nvidia-smi, and the cap library are left alone" {
    printf '%s\n' '/* "CUDA_VISIBLE_DEVICES", cuInit() */' '#include "nvidia/mps/control.h"' \
        'say("CUDA fails; see whether nvidia-smi works");' >src/node/a.c
    echo 'cuInit(0);' >src/cap/a.c
    "$ROOT/scripts/check-vendor-names" .
}
