/* Any bytes, as gpulot.conf, give sound settings or an error that names the file. */

#include <unistd.h>

#include "base/env.h"
#include "core/job/request.h"
#include "core/job/units.h"
#include "fuzz.h"
#include "node/machine/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO(strings) env = {0};
    AUTO(settings) settings = {0};
    AUTO(error) err = {0};
    env_set(&env, "XDG_CONFIG_HOME", here);
    put_file("gpulot.conf", data, size);
    if (!settings_load(&settings, &env, &err)) {
        require(strstr(or_empty(err.message), "gpulot.conf"));
        return 0;
    }
    require(*settings.device_dir == '/' && *settings.system_dir == '/');
    require(settings.cpus >= 1 && settings.cpus <= MOST_CPUS);
    require(settings.mem_mib >= 0 && settings.mem_mib <= LARGEST_MIB);
    require(settings.shard_mib >= 0 && settings.shard_mib <= LARGEST_MIB);
    require(settings.default_gpu_mem_mib <= LARGEST_MIB);
    require(settings.kill_grace_seconds >= 0 && settings.kill_grace_seconds <= LONGEST_SECONDS);
    require(settings.keep_history_seconds >= 0 && settings.keep_history_seconds <= LONGEST_SECONDS);
    require(user_limit_of(&settings.limits.max_gpus, 0) >= 0);
    int64_t most_seconds = user_limit_of(&settings.limits.max_time, 0);
    int64_t most_mib = user_limit_of(&settings.limits.max_mem, 0);
    require(most_seconds >= 0 && most_seconds <= LONGEST_SECONDS);
    require(!most_mib || (is_real_host_memory(most_mib) && most_mib <= LARGEST_MIB));
    require(!settings.outside_hook || *settings.outside_hook == '/');
    return 0;
}
