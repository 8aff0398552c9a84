/* What `gpulot doctor` advises for problems with NVIDIA's driver. */
#pragma once

#define ADVICE_DRIVER_HANGS "see `dmesg | grep NVRM` for the cause; a reboot usually fixes it"
#define ADVICE_CARD_LOST "see `dmesg | grep Xid`; a reboot may bring it back"
#define ADVICE_CUDA_FAILS                                                          \
    "check that libcuda.so.1 is installed and that /dev/nvidia-uvm can be opened " \
    "(`nvidia-modprobe -u -c 0` makes it); with NVSwitch, that nvidia-fabricmanager runs"

/* The advice for an error message from nvidia_open(). */
const char *nvidia_advice_for(const char *message);
