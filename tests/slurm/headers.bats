#!/usr/bin/env bats
# Each paragraph of headers.txt is the top of a script. It may start with the command that submits
# it, after "$ ", or with its own #! line. Slurm and gpulot must both refuse it, or give the same job:
# the same limits, variables, arguments, directory, input and files.

load common

setup_file() { start_reference; }
teardown_file() { cluster_stop; }
setup() { prepare_both; }
teardown() { leave_machine; }

# Variables that only one side sets, or whose values cannot be the same. Inside gpulot's fence the
# job's GPUs count from 0, so SLURM_GPUS_ON_NODE stands for them.
UNCOMPARED='CONF|NODE_ALIASES|PRIO_PROCESS|TASK_PID|TOPOLOGY_ADDR.*|WORKING_CLUSTER|GET_USER_ENV'
UNCOMPARED+='|JOB_START_TIME|JOB_END_TIME|JOB_GPUS|JOB_DEPENDENCY|TMPDIR'

write_script() {
    [[ $1 == '#!'* ]] || echo '#!/bin/bash'
    cat <<END
$1
exec 3>"$PWD/seen-\${SLURM_ARRAY_TASK_ID:-job}"
echo "\$# arguments: \$*; options: \$-; in \$(pwd -P); input: \$(cat)" >&3
env | grep -E '^(SLURM|FORM)' | grep -vE '^SLURM_($UNCOMPARED)=' | sort >&3
echo output
echo error >&2
END
}

submit_header() {
    local side=$1 header=$2 command='sbatch job.sh' answer
    if [[ $header == '$ '* ]]; then
        command=$(head -n 1 <<<"${header#$ }")
        header=$(tail -n +2 <<<"$header")
    fi
    mkdir made
    echo given >given.txt
    write_script "$header" >job.sh
    if answer=$(FORM_KEPT=kept FORM_OTHER=other "$side" bash -c "$command" 2>/dev/null); then
        echo "${answer##* }" >id
    fi
}

describe_job() {
    [[ -e id ]] || { echo refused && return; }
    local fields='JobName|JobState|Reason|Requeue|ExitCode|TimeLimit|NumCPUs|WorkDir' record
    record=$("$1" scontrol show job "$(<id)")
    [[ $record != *Reason=BeginTime* ]] || fields+='|EligibleTime'
    # Slurm's scheduler writes a year in place of no limit.
    grep -oE "\b($fields)=[^ ]*" <<<"${record//365-00:00:00/UNLIMITED}" | sort -u
    find . -type f ! -name id ! -name job.sh -exec grep -H '' {} + |
        sed -E '/_(MEM_[A-Z_]*|UID|GID)=/ s/^[^:]*://; /^\./ s/([/=._-]0*)1[0-9]{3}/\1ID/g' | sort
}

observe_headers() {
    local side=$1 i
    DONE=$("$side" sbatch --parsable --wait --wrap true)
    FAILED=$("$side" sbatch --parsable --wait --wrap false) || true
    HELD=$("$side" sbatch --parsable --hold --wrap true)
    export DONE FAILED HELD
    for i in "${!HEADERS[@]}"; do
        mkdir "$i"
        (cd "$i" && submit_header "$side" "${HEADERS[i]}")
    done
    for i in {1..10}; do
        ! eventually settled "$side" 2>/dev/null || break
    done
    for i in "${!HEADERS[@]}"; do
        echo "== ${HEADERS[i]//$'\n'/ | }"
        (cd "$i" && describe_job "$side")
    done
}

@test "every header gives the same job as in Slurm" {
    mapfile -d $'\1' -t HEADERS < <(awk -v RS= -v ORS='\001' 1 "$BATS_TEST_DIRNAME/headers.txt")
    agree observe_headers
    local ran
    ran=$(grep -c '^JobState=COMPLETED' ours.txt)
    echo "# ${#HEADERS[@]} headers: $ran ran, $(grep -cx refused ours.txt) were refused" >&3
    ((ran >= 100))
}
