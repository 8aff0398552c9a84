; The source of gpulot(1). src/ui/cli/manual.c adds the first line and the list of commands.

# NAME

gpulot - share GPUs among jobs, by the card or by the gigabyte

# SYNOPSIS

*gpulot* _COMMAND_ [_OPTION_...]

# DESCRIPTION

gpulot gives each job a whole NVIDIA GPU or a memory-sized lot on one, keeps it there, and queues
the rest. It needs no root and no configuration, and runs sbatch scripts as they are.

A size is written 2G, 1.5G, 2048M or 2048. A duration is written 90s, 1h30m or in one of Slurm's
forms, in which a bare number is minutes.

# COMMANDS
; The list of commands goes here.

# EXIT STATUS

0 on success, 1 on failure and 2 for a usage error. A command that runs a program exits as that program
did, or with 125 if gpulot itself failed.

# ENVIRONMENT

*GPULOT\_HOME*
	A directory for the queue and the logs, instead of the default ones.

*GPULOT\_GPU\_MEM\_DEFAULT*
	The *--gpu-mem* for jobs that do not set it. Every setting has such a variable: GPULOT\_ and its key
	in capitals.

*CUDA\_VISIBLE\_DEVICES*
	If it is set, gpulot uses only these GPUs.

*GPULOT\_JOB\_ID*, *GPULOT\_GPUS*, *GPULOT\_GPU\_MEM*
	Set inside a job: its id, its GPUs as nvidia-smi numbers them, and its memory on each, in MiB.

# FILES

_/etc/gpulot.conf_, _~/.config/gpulot.conf_
	Settings, as lines of key = value. Both files are optional.

_~/.local/state/gpulot_
	The queue and the logs.

_/var/tmp/gpulot-UID_
	The daemon's socket, and the records of running jobs.

# EXAMPLES

```
gpulot submit --gpu-mem 2G jobs/*.sbatch
gpulot wait
```

# SEE ALSO

The manual, with how-tos and the list of settings, is in _share/doc/gpulot_ under the prefix that
gpulot is installed in. Start at README.md.
