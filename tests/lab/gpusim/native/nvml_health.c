/* libnvidia-ml: the GPU's own faults, the NVLink fabric's state, and events. */
#include "nvml_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The first drivers with these calls, by their CUDA. */
    FIRST_WITH_SRAM_STATUS = 12040,
    FIRST_WITH_RECOVERY_ACTION = 12070,
    FIRST_WITH_REPAIR_STATUS = 13000,
    WORN_ROWS = 512,
    WORN_PAGES = 63,
    EVENT_POLL_MS = 25,
    /* Each two-bit field says "no fault" with 2; the four bits above them, with 1. */
    HEALTHY_FABRIC_MASK = 0x1aa,
};

#define SUPPORTED_EVENTS                                                                           \
    (nvmlEventTypeSingleBitEccError | nvmlEventTypeDoubleBitEccError |                             \
     nvmlEventTypeXidCriticalError)

/* Follows boot/events, whose lines are "POSITION TYPE DATA GPU-INSTANCE COMPUTE-INSTANCE". */
struct nvmlEventSet_st {
    FILE *log;
    unsigned long long wanted[MAX_GPUS]; /* by position */
    nvmlDevice_t devices[MAX_GPUS];
};

static FILE *open_events(void)
{
    char path[PATH_MAX];

    return fopen(driver_path(path, "boot/events"), "re");
}

static bool read_event(FILE *log, unsigned *position, nvmlEventData_t *event)
{
    char line[TEXT_SIZE];

    clearerr(log);
    return fgets(line, sizeof line, log) &&
           sscanf(line, "%u %llu %llu %u %u", position, &event->eventType, &event->eventData,
                  &event->gpuInstanceId, &event->computeInstanceId) == 5 &&
           *position < MAX_GPUS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count)
{
    unsigned long long wanted = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED
                                    ? nvmlEventTypeDoubleBitEccError
                                    : nvmlEventTypeSingleBitEccError;
    nvmlEventData_t event;
    unsigned position;

    REQUIRE_GPU(device, count && counter < NVML_ECC_COUNTER_TYPE_COUNT);
    REQUIRE(!driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    FILE *log = open_events();
    REQUIRE(log, NVML_ERROR_UNKNOWN);
    for (*count = 0; read_event(log, &position, &event);)
        *count += position == device->gpu->position && event.eventType == wanted;
    fclose(log);
    return NVML_SUCCESS;
}

/* Before Ampere a bad page is retired; from Ampere on, a bad row is remapped. */
nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t *pending)
{
    REQUIRE_GPU(device, pending);
    REQUIRE(driver.capability < AMPERE, NVML_ERROR_NOT_SUPPORTED);
    *pending = driver_fault("memory-repair-pending", device->gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *correctable,
                                       unsigned *uncorrectable, unsigned *pending, unsigned *failed)
{
    REQUIRE_GPU(device, correctable && uncorrectable && pending && failed);
    REQUIRE(driver.capability >= AMPERE && !driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    *pending = driver_fault("memory-repair-pending", device->gpu);
    *failed = driver_fault("remap-failed", device->gpu);
    *correctable = 0;
    *uncorrectable = driver_fault("worn-memory", device->gpu) ? WORN_ROWS : *pending + *failed;
    return NVML_SUCCESS;
}

static unsigned recovery_action(const Gpu *gpu)
{
    static const char *const faults[] = {
        [NVML_GPU_RECOVERY_ACTION_GPU_RESET] = "needs-reset",
        [NVML_GPU_RECOVERY_ACTION_NODE_REBOOT] = "needs-reboot",
        [NVML_GPU_RECOVERY_ACTION_DRAIN_P2P] = "needs-drain",
        [NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET] = "memory-repair-pending",
        "needs-imex",
    };
    unsigned action = sizeof faults / sizeof *faults - 1;

    while (action > 0 && !driver_fault(faults[action], gpu))
        action--;
    return action;
}

/* Returns whether this GPU has it. */
static bool read_field(const Gpu *gpu, unsigned id, unsigned *value)
{
    switch (id) {
    case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION:
        *value = recovery_action(gpu);
        return driver.cuda_version >= FIRST_WITH_RECOVERY_ACTION;
    case NVML_FI_DEV_NVLINK_LINK_COUNT:
        *value = driver.links;
        return driver.links > 0;
    case NVML_FI_DEV_NVLINK_GET_STATE:
        *value = NVML_NVLINK_STATE_SLEEP;
        return driver_fault("links-asleep", gpu);
    case NVML_FI_DEV_RETIRED_SBE:
    case NVML_FI_DEV_RETIRED_DBE:
        *value = driver_fault("worn-memory", gpu)
                     ? (WORN_PAGES + (id == NVML_FI_DEV_RETIRED_SBE)) / 2
                     : 0;
        return driver.capability < AMPERE;
    default:
        return false;
    }
}

/* The value of a field that has failed is undefined. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    REQUIRE_GPU(device, values);
    for (nvmlFieldValue_t *field = values; field < values + count; field++) {
        unsigned value = 0;
        bool known = !driver.vgpu && read_field(device->gpu, field->fieldId, &value);
        field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = known ? value : 1;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *status)
{
    REQUIRE(driver.cuda_version >= FIRST_WITH_SRAM_STATUS, NVML_ERROR_FUNCTION_NOT_FOUND);
    REQUIRE_GPU(device, status);
    REQUIRE(status->version == nvmlEccSramErrorStatus_v1, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    REQUIRE(driver.capability >= AMPERE && !driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    *status =
        (nvmlEccSramErrorStatus_t){status->version, .aggregateCor = 3,
                                   .bThresholdExceeded = driver_fault("worn-sram", device->gpu)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t device, nvmlRepairStatus_t *status)
{
    REQUIRE(driver.cuda_version >= FIRST_WITH_REPAIR_STATUS, NVML_ERROR_FUNCTION_NOT_FOUND);
    REQUIRE_GPU(device, status);
    REQUIRE(status->version == nvmlRepairStatus_v1, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    REQUIRE(driver.capability >= AMPERE && !driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    status->bChannelRepairPending = driver_fault("channel-repair-pending", device->gpu);
    status->bTpcRepairPending = driver_fault("tpc-repair-pending", device->gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device)
{
    REQUIRE_GPU(device, true);
    REQUIRE(!driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    return driver_fault("bad-inforom", device->gpu) ? NVML_ERROR_CORRUPTED_INFOROM : NVML_SUCCESS;
}

/* A healthy GPU is idle, or held at its power cap. */
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    REQUIRE_GPU(device, reasons);
    REQUIRE(!driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    *reasons =
        device->gpu->position % 2 ? nvmlClocksEventReasonSwPowerCap : nvmlClocksEventReasonGpuIdle;
    if (driver_fault_once("slowed-once"))
        *reasons |= nvmlClocksThrottleReasonHwSlowdown;
    if (driver_fault("hot", device->gpu))
        *reasons |= nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
    if (driver_fault("power-brake", device->gpu))
        *reasons |=
            nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    if (driver_fault("warm", device->gpu))
        *reasons |= nvmlClocksEventReasonSwThermalSlowdown;
    return NVML_SUCCESS;
}

static nvmlGpuFabricState_t fabric_state(void)
{
    if (!driver.nvswitch || driver.capability < HOPPER)
        return NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
    return driver_file_exists("boot/fabric-ready") ? NVML_GPU_FABRIC_STATE_COMPLETED
                                                   : NVML_GPU_FABRIC_STATE_IN_PROGRESS;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *info)
{
    REQUIRE_GPU(device, info);
    REQUIRE(info->version == nvmlGpuFabricInfo_v2 || info->version == nvmlGpuFabricInfo_v3,
            NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    nvmlGpuFabricInfoV_t full = {
        .version = info->version,
        .state = fabric_state(),
        .healthMask = HEALTHY_FABRIC_MASK,
        .healthSummary = NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY,
    };
    memcpy(info, &full, info->version & 0xffffff); /* A version holds its struct's size. */
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *types)
{
    REQUIRE_GPU(device, types);
    *types = driver.vgpu ? nvmlEventTypeNone : SUPPORTED_EVENTS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    unsigned count;

    REQUIRE(nvmlDeviceGetCount_v2(&count) == NVML_SUCCESS, NVML_ERROR_UNINITIALIZED);
    REQUIRE(set, NVML_ERROR_INVALID_ARGUMENT);
    FILE *log = open_events();
    REQUIRE(log, NVML_ERROR_UNKNOWN);
    fseek(log, 0, SEEK_END); /* Earlier events are not delivered. */
    *set = calloc(1, sizeof **set);
    (*set)->log = log;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    REQUIRE_GPU(device, set);
    REQUIRE(!driver.vgpu && !(types & ~SUPPORTED_EVENTS), NVML_ERROR_NOT_SUPPORTED);
    REQUIRE(!driver_fault("events-refused", device->gpu), NVML_ERROR_UNKNOWN);
    set->wanted[device->gpu->position] |= types;
    set->devices[device->gpu->position] = device;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeout_ms)
{
    nvmlEventData_t event = {0};
    unsigned position;

    REQUIRE(set && data, NVML_ERROR_INVALID_ARGUMENT);
    for (unsigned waited_ms = 0;; waited_ms += EVENT_POLL_MS) {
        while (read_event(set->log, &position, &event))
            if (set->wanted[position] & event.eventType) {
                event.device = set->devices[position];
                *data = event;
                return NVML_SUCCESS;
            }
        if (waited_ms >= timeout_ms)
            break;
        usleep(EVENT_POLL_MS * 1000);
    }
    driver_hang_on("nvml-hang", NULL);
    return NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    REQUIRE(set, NVML_ERROR_INVALID_ARGUMENT);
    fclose(set->log);
    free(set);
    return NVML_SUCCESS;
}
