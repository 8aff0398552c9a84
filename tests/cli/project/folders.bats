#!/usr/bin/env bats
# The folders of src/ use each other as docs/internals/architecture.md says, and the check notices if not.
# shellcheck disable=SC2154

load ../common

setup() {
    sandbox
    cp -r "$ROOT"/{docs,src} .
}

@test "the source agrees with the table" {
    "$ROOT/scripts/check-folders" .
}

@test "an include that goes against the table is named" {
    echo '#include "queue/store/jobs.h"' >>src/core/plan/plan.c
    echo '#include "../../sim/tree.h"' >>src/ui/cli/run.c
    run -1 "$ROOT/scripts/check-folders" .
    contains "$output" "src/core/plan/plan.c may not use queue/store"
    contains "$output" "src/ui/cli/run.c may not use sim"
}

@test "so is a folder without a row, and a circle" {
    mkdir src/new && touch src/new/new.c
    sed -i 's/^\(| base |.*\)| |$/\1| core\/job |/' docs/internals/architecture.md
    run -1 "$ROOT/scripts/check-folders" .
    contains "$output" "src/new has no row"
    contains "$output" "base is in a circle"
}
