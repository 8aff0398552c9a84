/* Load, and what follows from it: heat, fan, power and clocks. */

#include "sim/nvml/handles.h"

enum {
    IDLE_MILLIWATTS = 20000,
    MOST_MILLIWATTS = 220000,
    IDLE_MHZ = 210,
    MOST_MHZ = 1800,
};

/* Nothing computes here, so a card is as busy as its processes say, or else as it is full. */
static nvmlUtilization_t card_utilization(const struct card *card)
{
    uint64_t usable = card->total_bytes - RESERVED_MIB * MIB;
    uint64_t unused = card_free_bytes(card) + card_idle_bytes(card);
    unsigned percent = unused < usable ? (unsigned)((usable - unused) * 100 / usable) : 0;
    unsigned load = card_load_percent(card);
    return (nvmlUtilization_t){load ? load : percent, percent};
}

static bool uses_mig(const struct card *card)
{
    return card->instance || card->instance_count;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    FIND_CARD(device, utilization);
    if (uses_mig(card))
        return NVML_ERROR_NOT_SUPPORTED;
    *utilization = card_utilization(card);
    return NVML_SUCCESS;
}

/* No simulated program uses the video engines. */
nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned *percent,
                                             unsigned *period_us)
{
    FIND_CARD(device, period_us ? percent : NULL);
    if (uses_mig(card))
        return NVML_ERROR_NOT_SUPPORTED;
    *percent = 0;
    *period_us = 200000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned *percent,
                                             unsigned *period_us)
{
    return nvmlDeviceGetEncoderUtilization(device, percent, period_us);
}

/* A reading that rises in a straight line from an idle card's to a busy one's. */
static nvmlReturn_t give_by_load(nvmlDevice_t device, unsigned idle, unsigned busy, unsigned *out)
{
    FIND_CARD(device, out);
    *out = idle + (busy - idle) * card_utilization(card).gpu / 100;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius)
{
    return sensor == NVML_TEMPERATURE_GPU ? give_by_load(device, 30, 80, celsius)
                                          : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    return give_by_load(device, IDLE_MILLIWATTS, MOST_MILLIWATTS, milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    FIND_CARD(device, milliwatts);
    *milliwatts = MOST_MILLIWATTS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    return nvmlDeviceGetEnforcedPowerLimit(device, milliwatts);
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned *percent)
{
    return give_by_load(device, 30, 90, percent);
}

/* All of a card's clocks run at one rate. */
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return type < NVML_CLOCK_COUNT ? give_by_load(device, IDLE_MHZ, MOST_MHZ, mhz)
                                   : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return type < NVML_CLOCK_COUNT ? give_by_load(device, MOST_MHZ, MOST_MHZ, mhz)
                                   : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state)
{
    FIND_CARD(device, state);
    *state = card_utilization(card).gpu ? NVML_PSTATE_0 : NVML_PSTATE_8;
    return NVML_SUCCESS;
}
