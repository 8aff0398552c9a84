# shellcheck shell=bash
# The programs and the commands of docs/how-to/slurm-wrong-gpu.md. Load slurm or plugin first.

# The page's commands name no node, so they get a partition that has only n1.
add_partition_of_n1() {
    echo "PartitionName=one Nodes=n1 State=UP" >>"$CLUSTER/slurm.conf"
}

# Four copies of either program stay until all have a GPU, whose UUIDs they add to the file `seen`.
write_programs() {
    export SBATCH_PARTITION=one SLURM_PARTITION=one
    PATH=$PATH:$(on n1 printenv GPULOT_DEVICE_DIR)/../bin
    cat >analyse <<'END'
#!/bin/bash
CUDA_VISIBLE_DEVICES=0 exec gpu-client reach alloc 100 touch "up-$SLURM_ARRAY_TASK_ID" \
    until up-1 until up-2 until up-3 until up-4 >>seen
END
    # All four look before any of them takes memory.
    cat >train <<'END'
#!/bin/bash
free=$(nvidia-smi --query-gpu=memory.free,index --format=csv,noheader,nounits | sort -srn | sed -n '1s/.* //p')
touch "looked-$SLURM_ARRAY_TASK_ID"
until ls looked-{1,2,3,4} &>/dev/null; do sleep 0.02; done
CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=$free exec gpu-client reach alloc 100 >>seen
END
    chmod +x analyse train
}

# how_to HEADING NUMBER: prints that code block of the section whose heading has this text.
how_to() {
    awk -v heading="$1" -v number="$2" '
        /^#/ { inside = index($0, heading) }
        inside && /^<!--/ { block++ }
        inside && block == number && sub(/^    /, "")' "$ROOT/docs/how-to/slurm-wrong-gpu.md" | grep .
}

# gpus_seen COMMAND: runs the line that submits four jobs, and prints the GPUs that they used.
gpus_seen() {
    rm -f seen up-* looked-*
    eval "$1" >/dev/null && eventually cluster_is_empty && sort seen
}

# all_on_one_gpu COMMAND
all_on_one_gpu() {
    same "$(gpus_seen "$1" | uniq -c | awk '{print $1}')" 4
}
