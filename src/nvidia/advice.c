#include "nvidia/advice.h"

#include <string.h>

const char *nvidia_advice_for(const char *message)
{
    if (strstr(message, "not installed"))
        return "install NVIDIA's driver, or start this container with the GPUs (docker run --gpus "
               "all); to try gpulot without one, run `gpulot simulate --gpus 4x8G -- bash`";
    if (strcasestr(message, "mismatch"))
        return "the driver was upgraded and the old module is still loaded: reboot";
    if (strstr(message, "no devices"))
        return "inside a job or a container, ask for a GPU; otherwise see `ls -l /dev/nvidia*`";
    return "see whether nvidia-smi works, whether /dev/nvidia* can be opened, and "
           "`dmesg | grep NVRM`";
}
