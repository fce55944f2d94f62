/* libnvidia-ml: memory faults, the NVLink fabric, and events. */
#include "nvml_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    AMPERE = 80,
    HOPPER = 90,
    EVENT_POLL_MS = 25,
    /* Each two-bit field says "no fault" with 2; the four bits above them, with 1. */
    HEALTHY_FABRIC_MASK = 0x1aa,
};

#define NO_INSTANCE 0xFFFFFFFFU
#define SUPPORTED_EVENTS                                                                           \
    (nvmlEventTypeSingleBitEccError | nvmlEventTypeDoubleBitEccError |                             \
     nvmlEventTypeXidCriticalError)

/* Follows boot/events, whose lines are "POSITION TYPE DATA". */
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
           sscanf(line, "%u %llu %llu", position, &event->eventType, &event->eventData) == 3 &&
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
    *uncorrectable = *pending + *failed;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    REQUIRE_GPU(device, values);
    for (nvmlFieldValue_t *field = values; field < values + count; field++) {
        bool known = field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION && !driver.vgpu;
        field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = driver_fault("memory-repair-pending", device->gpu)
                                 ? NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET
                                 : NVML_GPU_RECOVERY_ACTION_NONE;
    }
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
    nvmlEventData_t event = {.gpuInstanceId = NO_INSTANCE, .computeInstanceId = NO_INSTANCE};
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
