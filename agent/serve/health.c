#include "serve/health.h"

#include "base/clock.h"
#include "base/log.h"
#include "state/gpu_faults.h"

#define UNWATCHED_LIMIT_MS (2 * MINUTE_MS)
/* Without persistence, opening eight GPUs takes up to half of this. */
#define SILENCE_LIMIT_MS MINUTE_MS
#define SAVE_AGAIN_MS SECOND_MS

void health_open(Health *ret, int64_t unwatched_since_ms)
{
    /* Saved though it is empty, so that it has its room if /run fills up. */
    *ret = (Health){{"the GPUs' watcher", SILENCE_LIMIT_MS, .down_since_ms = unwatched_since_ms},
                    .faults = gpu_faults_read(),
                    .is_unsaved = true};
}

static void take_line(Health *health, const char *text)
{
    AUTO_JSON cJSON *line = cJSON_Parse(text);
    Error fault;
    json_to_error(line, &fault);
    if (fault.code == 0) {
        cJSON_Delete(health->unheard);
        health->unheard = TAKE(line);
    } else if (gpu_faults_add(health->faults, (size_t)json_int(line, "position", 0), &fault)) {
        log_error(&fault);
        health->is_unsaved = true;
    }
}

/* The GPUs that have passed, or NULL for none. */
static char *name_watched(const GpuInventory *checked)
{
    Buffer uuids = {0};
    for (size_t i = 0; i < checked->count; i++) {
        if (checked->gpus[i].fault.code == 0)
            buffer_printf(&uuids, "%s ", checked->gpus[i].uuid);
    }
    return uuids.data;
}

void health_tend(Health *health, Situation *situation, int64_t *wake_ms)
{
    AUTO_FREE char *watched = name_watched(&situation->checked);
    AUTO_LIST StringList lines = {0};
    Error err = {0};
    supervised_want(&health->watcher, watched ? ARGV(process_self(), "gpu-watch") : NULL, watched);
    supervised_tend(&health->watcher, &lines, wake_ms);
    if (!watched)
        cJSON_Delete(TAKE(health->unheard));
    for (size_t i = 0; i < lines.count; i++)
        take_line(health, lines.items[i]);
    health->is_unsaved = health->is_unsaved && gpu_faults_publish(health->faults, &err) < 0;
    if (health->is_unsaved)
        clock_wake_by(wake_ms, clock_now_ms() + SAVE_AGAIN_MS);

    gpu_faults_apply(health->faults, &situation->inventory);
    gpu_faults_apply(health->unheard, &situation->inventory);
    if (!supervised_is_down_for(&health->watcher, UNWATCHED_LIMIT_MS, wake_ms))
        return;
    Error *cause = situation_add_ailment(situation, "gpus-unwatched", REASON_GPU_UNHEALTHY,
                                         READINESS_FAILED, true);
    (void)error_set(cause, -ETIMEDOUT, "the driver has not answered for two minutes");
    (void)error_fix(cause, "see 'journalctl -u gpuboot-serve' and dmesg; if it lasts, replace the "
                           "instance");
}
