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

@test "a circle between the units of a folder is named, whether by includes or by calls" {
    echo '#include "base/second.h"' >src/base/first.c
    echo '#include "base/first.h"' >src/base/second.c
    touch src/base/{first,second}.h
    printf 'void ping(void);\nvoid pong(void);\n' >src/core/job/shared.h
    printf '#include "shared.h"\nvoid ping(void)\n{\n    pong();\n}\n' >src/core/job/left.c
    printf '#include "shared.h"\nvoid pong(void)\n{\n    ping();\n}\n' >src/core/job/right.c
    run -1 "$ROOT/scripts/check-folders" .
    same "$output" "src/base has a circle: first uses second (second.h), second uses first (first.h)
src/core/job has a circle: left uses right (pong), right uses left (ping)"
}

@test "a name in a comment, in a string or of a member is not a call" {
    printf 'void ping(void)\n{\n    pong();\n}\n' >src/base/left.c
    printf 'void pong(void)\n{\n    say("ping()"); /* ping() */\n    p->ping();\n}\n' >src/base/right.c
    "$ROOT/scripts/check-folders" .
}
