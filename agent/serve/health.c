#include "serve/health.h"

#include "base/clock.h"
#include "base/log.h"
#include "state/gpu_faults.h"
#include "state/warnings.h"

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
    size_t position = (size_t)json_int(line, "position", 0);
    Error fault;
    json_to_error(line, &fault);
    if (json_member(line, "checks")) {
        gpu_faults_note_results(health->faults, position, json_member(line, "checks"));
    } else if (fault.code < 0) {
        (void)gpu_faults_add_for_mig(health->faults, position, (size_t)json_int(line, "mig", 0),
                                     &fault, (int)json_int(line, "xid", 0));
    } else {
        cJSON_Delete(health->unheard);
        health->unheard = TAKE(line);
    }
}

static void take_news(Health *health, const StringList *lines, const Situation *situation)
{
    AUTO_JSON cJSON *before = cJSON_Duplicate(health->faults, true);
    const cJSON *entry = NULL;
    for (size_t i = 0; i < lines->count; i++)
        take_line(health, lines->items[i]);
    gpu_faults_judge(health->faults, &situation->checked, &situation->config.gpu.health);
    health->is_unsaved |= !json_equal(before, health->faults);
    cJSON_ArrayForEach (entry, health->faults) {
        Error fault;
        json_to_error(entry, &fault);
        if (fault.code < 0 && !json_member(before, entry->string))
            log_error(&fault);
    }
}

static void publish_warnings(const GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        const CheckResult *results = inventory->gpus[i].results.of;
        for (CheckId id = 0; id < CHECK_COUNT && inventory->gpus[i].fault.code == 0; id++) {
            if (results[id].outcome == OUTCOME_WARNING)
                warning_publish("GpuWarning", "GPU %zu: %s; %s", i, results[id].text,
                                results[id].fix);
        }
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
    AUTO_FREE char *ignored = list_join(&situation->config.gpu.health.ignored_xids, ",");
    AUTO_FREE char *option = xasprintf("--ignore-xid=%s", ignored);
    AUTO_FREE char *purpose = watched ? xasprintf("%s%s", watched, ignored) : NULL;
    supervised_want(&health->watcher,
                    watched ? ARGV(process_self(), "gpu-watch", *ignored ? option : NULL) : NULL,
                    purpose);
    supervised_tend(&health->watcher, &lines, wake_ms);
    if (!watched)
        cJSON_Delete(TAKE(health->unheard));
    take_news(health, &lines, situation);
    health->is_unsaved = health->is_unsaved && gpu_faults_publish(health->faults, &err) < 0;
    if (health->is_unsaved)
        clock_wake_by(wake_ms, clock_now_ms() + SAVE_AGAIN_MS);

    gpu_faults_apply(health->faults, &situation->inventory);
    gpu_faults_apply(health->unheard, &situation->inventory);
    publish_warnings(&situation->inventory);
    if (!supervised_is_down_for(&health->watcher, UNWATCHED_LIMIT_MS, wake_ms))
        return;
    Error *cause = situation_add_ailment(situation, "gpus-unwatched", REASON_GPU_UNHEALTHY,
                                         READINESS_FAILED, true);
    (void)error_set(cause, -ETIMEDOUT, "the driver has not answered for two minutes");
    (void)error_fix(cause, "see 'journalctl -u gpuboot-serve' and dmesg; if it lasts, replace the "
                           "instance");
}
