#include "gpu/readings.h"

#include <sys/param.h>

#include "base/clock.h"
#include "gpu/xids.h"

/* From NVIDIA's DCGM. */
#define RETIRED_PAGE_LIMIT 63
#define REMAPPED_ROW_LIMIT 512
#define SLOWDOWN_SAMPLES 5
#define SLOWDOWN_SAMPLE_MS 250
#define REPLACE_FIX "replace the instance"

enum {
    RECOVER_IMEX_DOMAIN = 5
};

static void read_ecc(const Sensor *sensor, bool counts_errors, CheckResult *result)
{
    const Nvml *nvml = sensor->nvml;
    unsigned long long errors = 0;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    NvmlMemory memory;
    Error lost = {0};
    if (nvml->DeviceGetMemoryInfo(sensor->device, &memory) == NVML_GPU_IS_LOST) {
        (void)nvml_error(nvml, NVML_GPU_IS_LOST, &lost, "it has fallen off the bus");
        result_fail(result, lost.fix, "%s", lost.message);
        return;
    }
    bool has_ecc = nvml->DeviceGetTotalEccErrors(sensor->device, NVML_UNCORRECTED_ERRORS,
                                                 NVML_SINCE_DRIVER_LOAD, &errors) == NVML_OK;
    if (nvml->DeviceGetRemappedRows(sensor->device, &corrected, &uncorrected, &pending, &failed) ==
            NVML_OK &&
        failed)
        result_fail(result, REPLACE_FIX, "a failed row of its memory could not be remapped");
    else if (!has_ecc)
        result_unsupported(result);
    else if (errors > 0 && counts_errors)
        result_fail(result, NVML_RESET_FIX, "its memory has had %llu uncorrectable ECC errors",
                    errors);
    else
        result_pass(result, "%llu uncorrectable errors", errors);
}

static void read_recovery(const Sensor *sensor, CheckResult *result)
{
    static const char *const demands[] = {NULL, "a reset", "a reboot",
                                          "an end to its traffic with other GPUs",
                                          "a drain and a reset"};
    unsigned action = 0;
    result->figure = 0;
    if (!nvml_field(sensor->nvml, sensor->device, NVML_FIELD_RECOVERY_ACTION, &action)) {
        result_unsupported(result);
    } else if (action == 0) {
        result_pass(result, "the driver asks for none");
    } else if (health_ignores_xid(sensor->health, XID_RECOVERY_ACTION)) {
        result_pass(result, "the driver's action %u is ignored", action);
    } else {
        result->figure = XID_RECOVERY_ACTION;
        if (action < ARRAY_SIZE(demands))
            result_fail(result, NVML_RESET_FIX, "the driver demands %s", demands[action]);
        else if (action == RECOVER_IMEX_DOMAIN)
            result_warn(result, "see 'journalctl -u nvidia-imex'",
                        "the driver asks for its IMEX domain to be recovered");
        else
            result_warn(result, "see 'nvidia-smi -q'",
                        "the driver asks for the unknown recovery action %u", action);
    }
}

static void read_sram(const Sensor *sensor, CheckResult *result)
{
    const Nvml *nvml = sensor->nvml;
    NvmlSramStatus sram = {.version = NVML_STRUCT_VERSION(NvmlSramStatus, 1)};
    if (!nvml->DeviceGetSramEccErrorStatus ||
        nvml->DeviceGetSramEccErrorStatus(sensor->device, &sram) != NVML_OK)
        result_unsupported(result);
    else if (sram.exceeds_threshold)
        result_fail(result, REPLACE_FIX, "the driver says that its SRAM has had too many errors");
    else
        result_pass(result, "under the driver's threshold");
}

/* Before Ampere a bad page is retired; from Ampere on, a bad row is remapped. */
static void read_wear(const Sensor *sensor, CheckResult *result)
{
    unsigned corrected = 0, worn = 0, pending = 0, failed = 0, single = 0;
    bool has_rows = sensor->nvml->DeviceGetRemappedRows(sensor->device, &corrected, &worn, &pending,
                                                        &failed) == NVML_OK;
    if (!has_rows && (!nvml_field(sensor->nvml, sensor->device,
                                  NVML_FIELD_PAGES_RETIRED_FOR_DOUBLE_BITS, &worn) ||
                      !nvml_field(sensor->nvml, sensor->device,
                                  NVML_FIELD_PAGES_RETIRED_FOR_SINGLE_BITS, &single))) {
        result_unsupported(result);
        return;
    }
    const char *what = has_rows ? "rows remapped for uncorrectable errors" : "pages retired";
    if (worn + single >= (has_rows ? REMAPPED_ROW_LIMIT : RETIRED_PAGE_LIMIT))
        result_warn(result, REPLACE_FIX, "its memory is worn, with %u %s", worn + single, what);
    else
        result_pass(result, "%u %s", worn + single, what);
}

void readings_take(const Sensor *sensor, bool counts_ecc_errors, CheckResults *results)
{
    read_ecc(sensor, counts_ecc_errors, &results->of[CHECK_ECC]);
    read_recovery(sensor, &results->of[CHECK_RECOVERY]);
    read_sram(sensor, &results->of[CHECK_SRAM]);
    read_wear(sensor, &results->of[CHECK_WEAR]);
}

/* No reason to stop running pods, but one not to start with. */
static void read_repairs(const Sensor *sensor, CheckResult *result)
{
    const Nvml *nvml = sensor->nvml;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0, retiring = 0;
    NvmlRepairStatus units = {.version = NVML_STRUCT_VERSION(NvmlRepairStatus, 1)};
    bool has_rows = nvml->DeviceGetRemappedRows(sensor->device, &corrected, &uncorrected, &pending,
                                                &failed) == NVML_OK;
    bool has_pages = nvml->DeviceGetRetiredPagesPendingStatus(sensor->device, &retiring) == NVML_OK;
    bool has_units = nvml->DeviceGetRepairStatus &&
                     nvml->DeviceGetRepairStatus(sensor->device, &units) == NVML_OK;
    if ((has_rows && pending) || (has_pages && retiring))
        result_fail(result, NVML_RESET_FIX,
                    "a row remap or page retirement is pending in its memory");
    else if (has_units && (units.channel_is_pending || units.tpc_is_pending))
        result_fail(result, NVML_RESET_FIX, "the repair of %s is pending",
                    units.channel_is_pending ? "a memory channel" : "a texture processing cluster");
    else if (has_rows || has_pages || has_units)
        result_pass(result, "none is pending");
    else
        result_unsupported(result);
}

static void read_inforom(const Sensor *sensor, CheckResult *result)
{
    NvmlResult r = sensor->nvml->DeviceValidateInforom(sensor->device);
    if (r == NVML_CORRUPTED_INFOROM)
        result_warn(result, REPLACE_FIX,
                    "its infoROM is corrupt, so its record of memory errors may be wrong");
    else if (r == NVML_OK)
        result_pass(result, "valid");
    else
        result_unsupported(result);
}

int readings_slowdown(const Sensor *sensor)
{
    const Nvml *nvml = sensor->nvml;
    unsigned long long reasons = 0;
    /* Driver 535 gave the call a new name. */
    NvmlResult (*ask)(NvmlDevice, unsigned long long *) = nvml->DeviceGetCurrentClocksEventReasons;
    ask = ask ? ask : nvml->DeviceGetCurrentClocksThrottleReasons;
    if (!ask || ask(sensor->device, &reasons) != NVML_OK)
        return -1;
    return (int)(reasons & (NVML_SLOWED_BY_HARDWARE | NVML_SLOWED_BY_DRIVER_FOR_HEAT |
                            NVML_SLOWED_BY_HARDWARE_FOR_HEAT | NVML_SLOWED_BY_POWER_BRAKE));
}

void readings_judge_slowdown(int reasons, CheckResult *result)
{
    if (reasons < 0)
        result_unsupported(result);
    else if (reasons == 0)
        result_pass(result, "none");
    else
        result_warn(
            result,
            "replace the instance if it lasts, since the cooling or power of its host is at fault",
            "it is slowed down %s",
            reasons & NVML_SLOWED_BY_POWER_BRAKE         ? "by its host's power brake"
            : reasons & NVML_SLOWED_BY_HARDWARE_FOR_HEAT ? "by its hardware, for heat"
            : reasons & NVML_SLOWED_BY_HARDWARE          ? "by its hardware"
                                                         : "by the driver, for heat");
}

void readings_take_at_start(const Sensor *sensor, CheckResults *results)
{
    read_repairs(sensor, &results->of[CHECK_REPAIRS]);
    read_inforom(sensor, &results->of[CHECK_INFOROM]);
    /* A change of power state shows as a slowdown for a moment. */
    int reasons = readings_slowdown(sensor);
    for (int i = 1; i < SLOWDOWN_SAMPLES && reasons > 0; i++) {
        clock_sleep_ms(SLOWDOWN_SAMPLE_MS);
        reasons = readings_slowdown(sensor);
    }
    readings_judge_slowdown(reasons, &results->of[CHECK_SLOWDOWN]);
}

/* An idle link may sleep to save power, which only this field tells from being down. */
static bool link_sleeps(const Sensor *sensor, unsigned link)
{
    unsigned state = 0;
    return nvml_link_field(sensor->nvml, sensor->device, NVML_FIELD_LINK_STATE, link, &state) &&
           state == NVML_LINK_ASLEEP;
}

char *readings_links(const Sensor *sensor)
{
    Buffer links = {0};
    unsigned count = 0;
    (void)nvml_field(sensor->nvml, sensor->device, NVML_FIELD_LINK_COUNT, &count);
    for (unsigned link = 0; link < MIN(count, NVML_LINK_LIMIT); link++) {
        unsigned state = 0;
        NvmlResult r = sensor->nvml->DeviceGetNvLinkState(sensor->device, link, &state);
        buffer_add(&links, r != NVML_OK ? "?" : state || link_sleeps(sensor, link) ? "1" : "0");
    }
    return buffer_take(&links);
}
