#include "gpu/watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "gpu/watched_gpu.h"
#include "state/gpu_faults.h"

/* A crashing application can cause thousands of XIDs a second. */
#define XID_LINES_A_MINUTE 10
/* A signal can fail one. This many in a row take five seconds. */
#define FAILED_WAITS_LIMIT 10

typedef struct Watch {
    Nvml nvml;
    WatchedGpu *gpus;
    size_t count;
    NvmlEventSet events;
    bool has_events;
    int failed_waits; /* in a row */
    NvmlResult wait_result;
    FILE *stream;
    unsigned long harmless_xids; /* in this minute */
    int64_t minute_ends_ms;
} Watch;

static void take_event(Watch *watch, const NvmlEvent *event)
{
    Xid xid = {event->data, event->gpu_instance, event->compute_instance};
    for (WatchedGpu *each = watch->gpus; each < watch->gpus + watch->count; each++) {
        if (!each->sensor.device || each->sensor.device != event->device)
            continue;
        if (event->type == NVML_EVENT_DOUBLE_BIT_ECC)
            watched_take_ecc_error(each);
        else if (!watched_take_xid(each, xid) && watch->harmless_xids++ < XID_LINES_A_MINUTE)
            log_info("GPU %zu: XID %llu, which does not affect other pods", each->position,
                     xid.number);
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
    for (WatchedGpu *each = watch->gpus; each < watch->gpus + watch->count; each++) {
        Error refusal = {0};
        if (each->sensor.device && !each->is_heard) {
            each->is_heard = register_events(watch, each->sensor.device, &refusal) == 0;
            /* Only now, so that no XID falls between the log and the events. */
            watched_begin(each);
        }
        if (!each->sensor.device)
            continue;
        if (watch->failed_waits >= FAILED_WAITS_LIMIT)
            (void)nvml_error(&watch->nvml, watch->wait_result, &refusal, "listen for its faults");
        watched_look(each);
        if (each->sensor.device && refusal.code < 0) {
            (void)error_wrap(&refusal, "GPU %zu", each->position);
            (void)gpu_faults_add(unheard, each->position, &refusal);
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

static void find_device(WatchedGpu *watched)
{
    const Nvml *nvml = watched->sensor.nvml;
    Error fault = {0};
    NvmlResult r = nvml->DeviceGetHandleByUUID(watched->gpu->uuid, &watched->sensor.device);
    if (r == NVML_OK)
        return;
    (void)nvml_error(nvml, r, &fault, "the driver has lost it");
    result_fail(&watched->results.of[CHECK_ECC], fault.fix, "%s", fault.message);
    watched_tell(watched);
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

int watch_gpus(const GpuInventory *inventory, const HealthConfig *health, FILE *stream, Error *err)
{
    /* Its members last as long as the process. */
    static Watch watch;
    watch = (Watch){.gpus = xcalloc(inventory->count + 1, sizeof(WatchedGpu)),
                    inventory->count,
                    .stream = stream};
    if (nvml_open(&watch.nvml, err) < 0)
        return error_code(err);
    NvmlResult r = watch.nvml.EventSetCreate(&watch.events);
    if (r != NVML_OK)
        return nvml_error(&watch.nvml, r, err, "listen for the GPUs' faults");
    for (size_t i = 0; i < inventory->count; i++) {
        watch.gpus[i] =
            (WatchedGpu){&inventory->gpus[i], i, stream, .sensor = {&watch.nvml, NULL, health}};
        if (inventory->gpus[i].fault.code == 0)
            find_device(&watch.gpus[i]);
    }
    return follow(&watch, err);
}
