#!/usr/bin/env bats
# Every state, field and format letter that Slurm's own manuals list, beside a real Slurm with
# accounting. One test sets the jobs up on both sides, since that takes most of the time.
# shellcheck disable=SC2016

load common
load database

setup_file() {
    OBSTACLE=$(cluster_obstacle) || OBSTACLE=$(database_obstacle) || {
        cluster_prepare
        start_database
        start_controller && start_daemon slurmd && eventually node_is_idle
    }
    export OBSTACLE
}

teardown_file() {
    # shellcheck disable=SC2034
    local SLURM_DAEMONS=(slurmd slurmctld slurmdbd mariadbd munged)
    cluster_stop
}

teardown() { leave_machine; }

setup() {
    [[ -e /usr/share/man/man1/squeue.1.gz ]] || skip "slurm-client's manuals are not installed"
    prepare_both
}

# manual COMMAND FIRST LAST: the terms that its manual defines between two lines, given as patterns.
manual() {
    local terms
    terms=$(zcat "/usr/share/man/man1/$1.1.gz" | sed 's/\\f[BIRP3]//g; s/\\-/-/g' |
        sed -n "/$2/,/$3/{p; /$3/q}" | sed -n '/^\.TP/{n;p}' | grep -vE '^(size|suf+ix|\.|-|\\)')
    (($(wc -l <<<"$terms") >= 15)) || { echo "the manual of $1 was misread: $terms" >&2 && echo misread; }
    echo "$terms"
}

words() { grep -oE '^[%A-Za-z][-A-Za-z0-9_]*'; }

# Starts a job that fails, one that runs, and one that waits for that.
start_jobs() {
    local common=(--parsable -A lab -q normal -t 90 -o /dev/null)
    FAILED=$("$1" sbatch "${common[@]}" --mem 100 --wait --wrap 'exit 3') || true
    RUNNING=$("$1" sbatch "${common[@]}" -c 2 --mem 1G --gres=gpu:1 --comment hi --wrap 'sleep 600')
    WAITING=$("$1" sbatch "${common[@]}" -n 3 --mem 2G -H -d "afterok:$RUNNING" --wrap true)
    eventually has_line "$1" squeue -h -j "$RUNNING" -t R
    eventually has_line "$1" sacct -nX -j "$RUNNING" -s R
}

has_line() { [[ $("$@") ]]; }

# Without what depends on the moment.
steady() {
    sed -E "s/\b$FAILED\b/FAILED_ID/g; s/\b$RUNNING\b/RUNNING_ID/g; s/\b$WAITING\b/WAITING_ID/g
        s/2[0-9-]{9}T[0-9:]{8}/MOMENT/g; /TIME_LEFT/s/1:[23][0-9]:[0-9]{2}/LEFT/g
        s/([ =]00:[01][0-9]| [0-9]):[0-9]{2}( |$)/ SHORT\2/g"
}

# field NAME OWN COMMAND...: its output, or only the heading if NAME is among the words of OWN.
# Those are the fields whose true values are not the same on the two sides.
field() {
    local text
    text=$("${@:3}" 2>&1) || text="failed: $text"
    [[ " ${2//$'\n'/ } " != *" $1 "* ]] || text=${text%%$'\n'*}
    echo "$1: ${text//$'\n'/ / }"
}

observe_squeue() {
    local name own='AllocSID AssocID DerivedEC LastSchedEval PendingTime Priority PriorityLong %p %Q
        tres-alloc %all'
    for name in $(manual squeue '^-O, --Format' '^--help' | words); do
        case $name in
        ResvPort) ours squeue -s -O ResvPort >/dev/null ;; # which Slurm itself refuses
        CPUFreq | Nodes | Step* | tres-per-step) # of steps
            field "$name" "$own" "$1" squeue -s -O "$name:0"
            ;;
        *) field "$name" "$own" "$1" squeue -t all -S i -j "$FAILED,$RUNNING,$WAITING" -O "$name:0" ;;
        esac
    done
    for name in $(manual squeue '^-o, --format' '^-O, --Format' | words | grep %); do
        field "$name" "$own" "$1" squeue -t all -S i -j "$FAILED,$RUNNING,$WAITING" -o "$name"
    done
    for name in $(manual squeue '^\.SH "JOB STATE' '^\.SH "PERF'); do
        field "$name" "" "$1" squeue -h -j "$FAILED,$RUNNING,$WAITING" -t "$name" -o %i
    done
    "$1" squeue --start
    "$1" squeue --steps
}

observe_sacct() {
    local name own='Comment AssocID DBIndex DerivedExitCode ElapsedRaw Flags CPUTimeRAW Layout MaxRSS
        MaxRSSNode NTasks Priority QOSRAW Reason ReqTres ResvCPURAW SubmitLine AllocTres
        TresUsageInMax TresUsageInTot SystemCPU UserCPU TotalCPU'
    for name in $(manual sacct '^\.SS "Job Acc' '^\.SH "JOB STATE' | words | grep -vx ALL); do
        field "$name" "$own" "$1" sacct -X -j "$FAILED,$RUNNING" -o "$name"
    done
    for name in $(manual sacct '^\.SH "JOB STATE' '^\.SH "DEFAULT'); do
        "$1" sacct -X -s "$name" >/dev/null || echo "$name is refused"
    done
    "$1" sacct -lP | head -n 1
    "$1" sacct -nPX -j "$FAILED,$RUNNING" -o jobn,reqmem,exit --units=G
    "$1" sacct -nPX -j "$RUNNING" -o ReqMem --noconvert
}

observe_sinfo() {
    local name own='AllocMem Cores CPUsLoad FreeMem Gres GresUsed NodeAddr Port SocketCoreThread Sockets
        %e %o %z %G %O %X %Y'
    for name in $(manual sinfo '^-O, --Format' '^--help' | words | grep -vx All); do
        field "$name" "$own" "$1" sinfo -O "$name:0"
    done
    for name in $(manual sinfo '^-o, --format' '^-O, --Format' | words | grep % | grep -vx %all); do
        field "$name" "$own" "$1" sinfo -o "$name"
    done
    "$1" sinfo -o %all | head -n 1 | tr -d ' '
    "$1" sinfo -O All | head -n 1 | tr -d ' '
    "$1" sinfo -l | tail -n +2
    "$1" sinfo -lN | sed -n 2p | xargs
    "$1" sinfo -R
    "$1" sinfo -T
    for name in $(manual sinfo '^\.SH "NODE STATE' '^\.SH "PERF' | words | grep -v '^%\|INVAL\|REBOOT'); do
        [[ $name != FAILING ]] || continue # which Slurm itself refuses
        echo "$name: $("$1" sinfo -h -N -t "$name" -o %N)"
    done | grep -v ALLOCATED # Slurm 22.05 counts a mixed node as allocated
}

keys() { grep -oE '(^| )[A-Za-z_:/]+=' | xargs; }

observe_scontrol() {
    local job name
    for job in "$FAILED" "$RUNNING" "$WAITING"; do
        "$1" scontrol show job "$job" | xargs -n 1 | grep . |
            sed -E 's/^(Priority|LastSchedEval|Scheduler|AllocNode:Sid|TRES)=.*/\1/'
    done
    "$1" scontrol show node | keys | sed 's/GresUsed= //'
    "$1" scontrol show partition | sed 's/ TRES=.*//'
    for name in reservation licenses federation frontend burstbuffer 'hostlistsorted b2,a1,b1'; do
        # shellcheck disable=SC2086
        "$1" scontrol show $name
    done
    "$1" scontrol update JobId="$WAITING" TimeLimit=2-3 Name=other Comment='a b' Dependency= MinMemoryNode=300
    "$1" scontrol update job="$RUNNING" TimeLimit+=60 comment=later
    "$1" scontrol update job="$FAILED" TimeLimit=5 2>/dev/null || echo "status $?"
    "$1" scontrol update job="$WAITING" Nonsense=5 2>/dev/null || echo "status $?"
    "$1" squeue -S i -o '%j|%l|%k|%E|%m'
    "$1" scontrol write batch_script "$WAITING"
    grep -v '^#\|^$' "slurm-$WAITING.sh"
}

observe_others() {
    local entity
    for entity in user account association qos cluster tres wckey; do
        "$1" sacctmgr -s show "$entity" | head -n 2
    done
    "$1" sacctmgr -n -s list user "$(id -un)" format=account%20 | grep lab
    "$1" sacctmgr -nP show assoc where account=lab user="$(id -un)" format=Cluster,Account,QOS,MaxWall
    "$1" salloc -n 2 --gres=gpu:1 sh -c 'echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_JOB_CPUS_PER_NODE
        srun sh -c "echo task \$SLURM_PROCID" | sort; exit 4' 2>/dev/null || echo "status $?"
}

observe_all() {
    local part
    start_jobs "$1" 2>/dev/null
    for part in squeue sacct sinfo scontrol others; do
        echo "== $part"
        "observe_$part" "$1"
    done 2>&1 | steady
    "$1" scancel "$RUNNING" "$WAITING"
}

@test "every state, field and letter in the manuals prints as Slurm's does" {
    agree observe_all
    lacks "$(<ours.txt)" misread
    lacks "$(<ours.txt)" failed:
}

@test "scontrol update knows every key that the manual has for a job" {
    local job key
    job=$(sbatch --parsable --hold --wrap true)
    for key in $(manual scontrol '^\.SH "JOBS.*UPDATE' '^\.SH "JOBS.*SHOW' | words | grep -v '^after\|^singleton'); do
        run scontrol update JobId="$job" "${key/#IRequeue/Requeue}=1" # the manual has that misprint
        lacks "$key: $output" "not supported"
        lacks "$key" misread
    done
}
