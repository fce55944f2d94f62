#include "gpu/watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "gpu/probe.h"
#include "state/gpu_faults.h"

/* A crashing application can cause thousands of XIDs a second. */
#define XID_LINES_A_MINUTE 10
/* A signal can fail one. This many in a row take five seconds. */
#define FAILED_WAITS_LIMIT 10

/*
 * Those that aws/eks-node-monitoring-agent holds fatal, less two that NVIDIA does not: 63 only
 * reports a remapped row, and 109 is an application's timeout.
 */
static const unsigned fatal_xids[] = {46,  48,  54,  62,  64,  74,  79,  95,  110, 119,
                                      120, 136, 140, 142, 143, 151, 155, 156, 158};

typedef struct Watch {
    Nvml nvml;
    NvmlDevice *devices; /* NULL for one that has a fault */
    bool *is_heard;      /* its events are registered, or it has none */
    size_t count;
    NvmlEventSet events;
    bool has_events;
    int failed_waits; /* in a row */
    NvmlResult wait_result;
    FILE *stream;
    unsigned long harmless_xids; /* in this minute */
    int64_t minute_ends_ms;
} Watch;

bool xid_is_fatal(unsigned long long xid)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_xids); i++) {
        if (fatal_xids[i] == xid)
            return true;
    }
    return false;
}

static void report(Watch *watch, size_t position, Error *fault)
{
    (void)error_wrap(fault, "GPU %zu", position);
    AUTO_JSON cJSON *json = json_from_error(fault);
    cJSON_AddNumberToObject(json, "position", (double)position);
    AUTO_FREE char *line = json_compact(json);
    fprintf(watch->stream, "%s\n", line);
    watch->devices[position] = NULL;
}

static void take_event(Watch *watch, const NvmlEvent *event)
{
    for (size_t i = 0; i < watch->count; i++) {
        Error fault = {0};
        if (!watch->devices[i] || watch->devices[i] != event->device)
            continue;
        if (event->type == NVML_EVENT_DOUBLE_BIT_ECC) {
            (void)error_set(&fault, -EIO, "its memory has had an uncorrectable ECC error");
        } else if (xid_is_fatal(event->data)) {
            (void)error_set(&fault, -EIO, "the driver reports the fatal XID %llu", event->data);
        } else {
            if (watch->harmless_xids++ < XID_LINES_A_MINUTE)
                log_info("GPU %zu: XID %llu, which does not affect other pods", i, event->data);
            continue;
        }
        (void)error_fix(&fault, NVML_RESET_FIX);
        report(watch, i, &fault);
    }
}

static int register_events(Watch *watch, NvmlDevice device, Error *err)
{
    const Nvml *nvml = &watch->nvml;
    unsigned long long types = 0;
    NvmlResult r = nvml->DeviceGetSupportedEventTypes(device, &types);
    types &= NVML_EVENT_XID | NVML_EVENT_DOUBLE_BIT_ECC;
    if (r == NVML_OK && types)
        r = nvml->DeviceRegisterEvents(device, types, watch->events);
    watch->has_events |= r == NVML_OK && types;
    return r == NVML_OK || r == NVML_NOT_SUPPORTED
               ? 0
               : nvml_error(nvml, r, err, "listen for its faults");
}

/* A vGPU sends no events, and those from before the watch are never sent. */
static void look(Watch *watch)
{
    AUTO_JSON cJSON *unheard = cJSON_CreateObject();
    for (size_t i = 0; i < watch->count; i++) {
        Error fault = {0}, refusal = {0};
        if (watch->devices[i] && !watch->is_heard[i])
            watch->is_heard[i] = register_events(watch, watch->devices[i], &refusal) == 0;
        if (watch->devices[i] && watch->failed_waits >= FAILED_WAITS_LIMIT)
            (void)nvml_error(&watch->nvml, watch->wait_result, &refusal, "listen for its faults");
        if (watch->devices[i] && probe_health(&watch->nvml, watch->devices[i], &fault) < 0) {
            report(watch, i, &fault);
        } else if (refusal.code < 0) {
            (void)error_wrap(&refusal, "GPU %zu", i);
            (void)gpu_faults_add(unheard, i, &refusal);
        }
    }
    AUTO_FREE char *line = json_compact(unheard);
    fprintf(watch->stream, "%s\n", line);
}

static void sum_up_xids(Watch *watch)
{
    if (clock_left_ms(watch->minute_ends_ms) > 0)
        return;
    if (watch->harmless_xids > XID_LINES_A_MINUTE)
        log_info("%lu more XIDs in the last minute, which do not affect other pods",
                 watch->harmless_xids - XID_LINES_A_MINUTE);
    watch->harmless_xids = 0;
    watch->minute_ends_ms = clock_now_ms() + MINUTE_MS;
}

static void find_device(Watch *watch, size_t position, const GpuDevice *gpu)
{
    Error fault = {0};
    NvmlResult r = watch->nvml.DeviceGetHandleByUUID(gpu->uuid, &watch->devices[position]);
    if (r == NVML_OK)
        return;
    (void)nvml_error(&watch->nvml, r, &fault, "the driver has lost it");
    report(watch, position, &fault);
}

static int follow(Watch *watch, Error *err)
{
    for (int64_t next_look_ms = 0;;) {
        if (clock_left_ms(next_look_ms) == 0) {
            look(watch);
            sum_up_xids(watch);
            next_look_ms = clock_now_ms() + WATCH_BEAT_MS;
        }
        if (fflush(watch->stream) != 0)
            return error_errno(err, -errno, "write to serve");
        if (!watch->has_events) {
            clock_sleep_ms(clock_left_ms(next_look_ms));
            continue;
        }
        NvmlEvent event = {0};
        NvmlResult r = watch->nvml.EventSetWait_v2(watch->events, &event,
                                                   (unsigned)clock_left_ms(next_look_ms));
        watch->failed_waits = r == NVML_OK || r == NVML_TIMEOUT || r == NVML_GPU_IS_LOST
                                  ? 0
                                  : watch->failed_waits + 1;
        watch->wait_result = r;
        if (r == NVML_OK) {
            take_event(watch, &event);
        } else if (r != NVML_TIMEOUT) {
            /* The look names a GPU that is lost, and the others go on. */
            next_look_ms = 0;
            clock_sleep_ms(500);
        }
    }
}

int watch_gpus(const GpuInventory *inventory, FILE *stream, Error *err)
{
    AUTO_FREE NvmlDevice *devices = xcalloc(inventory->count + 1, sizeof(*devices));
    AUTO_FREE bool *is_heard = xcalloc(inventory->count + 1, sizeof(*is_heard));
    Watch watch = {.devices = devices, is_heard, inventory->count, .stream = stream};
    if (nvml_open(&watch.nvml, err) < 0)
        return error_code(err);
    NvmlResult r = watch.nvml.EventSetCreate(&watch.events);
    if (r != NVML_OK)
        return nvml_error(&watch.nvml, r, err, "listen for the GPUs' faults");
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code == 0)
            find_device(&watch, i, &inventory->gpus[i]);
    }
    return follow(&watch, err);
}
