#include "gpu/watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "gpu/probe.h"

/*
 * Those that aws/eks-node-monitoring-agent holds fatal, less two that NVIDIA does not: 63 only
 * reports a remapped row, and 109 is an application's timeout.
 */
static const unsigned fatal_xids[] = {46,  48,  54,  62,  64,  74,  79,  95,  110, 119,
                                      120, 136, 140, 142, 143, 151, 155, 156, 158};

typedef struct Watch {
    Nvml nvml;
    NvmlDevice *devices; /* NULL for one that has a fault */
    size_t count;
    FILE *stream;
} Watch;

bool xid_is_fatal(unsigned long long xid)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_xids); i++) {
        if (fatal_xids[i] == xid)
            return true;
    }
    return false;
}

static void report(Watch *watch, size_t position, const Error *fault)
{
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
            log_info("GPU %zu: XID %llu, which does not affect other pods", i, event->data);
            continue;
        }
        (void)error_fix(&fault, NVML_RESET_FIX);
        report(watch, i, &fault);
    }
}

/* A vGPU sends no events, and those from before the watch are never sent. */
static void look(Watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        Error fault = {0};
        if (watch->devices[i] && probe_health(&watch->nvml, watch->devices[i], &fault) < 0)
            report(watch, i, &fault);
    }
    fputs("{}\n", watch->stream);
}

static void enlist(Watch *watch, size_t position, const GpuDevice *gpu, NvmlEventSet events)
{
    const Nvml *nvml = &watch->nvml;
    unsigned long long supported = 0;
    Error fault = {0};
    NvmlResult r = nvml->DeviceGetHandleByUUID(gpu->uuid, &watch->devices[position]);
    if (r != NVML_OK) {
        (void)nvml_error(nvml, r, &fault, "the driver has lost it");
        report(watch, position, &fault);
    } else if (nvml->DeviceGetSupportedEventTypes(watch->devices[position], &supported) ==
               NVML_OK) {
        (void)nvml->DeviceRegisterEvents(watch->devices[position],
                                         supported & (NVML_EVENT_XID | NVML_EVENT_DOUBLE_BIT_ECC),
                                         events);
    }
}

int watch_gpus(const GpuInventory *inventory, FILE *stream, Error *err)
{
    AUTO_FREE NvmlDevice *devices = xcalloc(inventory->count + 1, sizeof(*devices));
    Watch watch = {.devices = devices, .count = inventory->count, .stream = stream};
    NvmlEventSet events = NULL;
    if (nvml_open(&watch.nvml, err) < 0)
        return error_code(err);
    NvmlResult r = watch.nvml.EventSetCreate(&events);
    if (r != NVML_OK)
        return nvml_error(&watch.nvml, r, err, "listen for the GPUs' faults");
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code == 0)
            enlist(&watch, i, &inventory->gpus[i], events);
    }
    for (int64_t next_look_ms = 0;;) {
        if (clock_left_ms(next_look_ms) == 0) {
            look(&watch);
            next_look_ms = clock_now_ms() + WATCH_BEAT_MS;
        }
        if (fflush(stream) != 0)
            return error_errno(err, -errno, "write to serve");
        NvmlEvent event = {0};
        r = watch.nvml.EventSetWait_v2(events, &event, (unsigned)clock_left_ms(next_look_ms));
        if (r == NVML_OK) {
            take_event(&watch, &event);
        } else if (r != NVML_TIMEOUT) {
            next_look_ms = 0;
            clock_sleep_ms(500);
        }
    }
}
