# shellcheck shell=bash
# What the tests of `gpulot slurm pack` share.

# script NAME BODY [SBATCH-OPTION...]
script() {
    printf '#!/bin/bash\n#SBATCH --time=1 %s\n%s\n' "${*:3}" "$2" >"$1"
}

# pack_has FILTER: a jq filter is true of the status.
pack_has() {
    gpulot slurm status --json | jq -e "$1"
}

# pack_is FILTER VALUE
pack_is() {
    same "$(gpulot slurm status --json | jq -rc "$1")" "$2"
}
