#include "state/timeline.h"

#include "state/files.h"

static const char *const step_names[STEP_COUNT] = {
    [STEP_CONFIG] = "config",   [STEP_ENVIRONMENT] = "environment",
    [STEP_CLUSTER] = "cluster", [STEP_IDENTITY] = "identity",
    [STEP_DISKS] = "disks",     [STEP_DRIVER] = "driver",
    [STEP_TOOLKIT] = "toolkit", [STEP_CUDA] = "cuda",
    [STEP_GPUS] = "gpus",       [STEP_CONTAINERD] = "containerd",
    [STEP_RUNTIME] = "runtime", [STEP_SERVE] = "serve",
    [STEP_IMAGES] = "images",   [STEP_KUBELET] = "kubelet",
    [STEP_READY] = "ready",
};
static const char *const step_states[] = {"pending", "running", "done", "skipped", "failed"};
static const char *const boot_states[] = {"booting", "ready", "failed"};

const char *step_name(StepId id)
{
    return step_names[id];
}

const char *step_state_name(StepState state)
{
    return step_states[state];
}

const char *boot_state_name(BootState state)
{
    return boot_states[state];
}

bool step_passed(const StepRecord *record)
{
    return record->state == STEP_DONE || record->state == STEP_SKIPPED;
}

static cJSON *time_to_json(int64_t time_ms)
{
    return time_ms > 0 ? cJSON_CreateNumber((double)time_ms) : cJSON_CreateNull();
}

static cJSON *step_to_json(StepId id, const StepRecord *record)
{
    cJSON *step = cJSON_CreateObject();

    json_set_string(step, "name", step_name(id));
    json_set_string(step, "state", step_state_name(record->state));
    json_set(step, "startMs", time_to_json(record->start_ms));
    json_set(step, "endMs", time_to_json(record->end_ms));
    cJSON_AddBoolToObject(step, "critical", record->critical);
    if (record->state == STEP_FAILED) {
        cJSON *diagnostic = json_from_error(&record->error);
        AUTO_FREE char *code = xasprintf("%s-failed", step_name(id));
        json_set_string(diagnostic, "severity", "error");
        json_set_string(diagnostic, "code", code);
        json_set(step, "diagnostic", diagnostic);
    }
    return step;
}

cJSON *timeline_to_json(const Timeline *timeline)
{
    cJSON *json = cJSON_CreateObject();

    json_set_string(json, "state", boot_state_name(timeline->state));
    cJSON *steps = cJSON_AddArrayToObject(json, "steps");
    for (StepId id = 0; id < STEP_COUNT; id++)
        cJSON_AddItemToArray(steps, step_to_json(id, &timeline->steps[id]));
    return json;
}

int timeline_publish(const Timeline *timeline, Error *err)
{
    AUTO_JSON cJSON *json = timeline_to_json(timeline);
    return json_write_file(TIMELINE_PATH, json, 0644, err);
}

/* An unknown name gives the first. */
static size_t index_of(const char *name, const char *const *names, size_t count)
{
    while (--count > 0 && !text_equal(names[count], name))
        continue;
    return count;
}

int timeline_read(Timeline *ret, Error *err)
{
    AUTO_JSON cJSON *json = NULL;
    const cJSON *step;

    *ret = (Timeline){0};
    int r = json_read_file(TIMELINE_PATH, &json, err);
    if (r < 0)
        return r == -ENOENT ? 0 : error_default_fix(err, "run 'gpuboot init' to write it again");

    ret->state = index_of(json_string(json, "state"), boot_states, ARRAY_SIZE(boot_states));
    const cJSON *steps = json_member(json, "steps");
    cJSON_ArrayForEach (step, steps) {
        const char *name = json_string(step, "name");
        StepId id = index_of(name, step_names, STEP_COUNT);
        if (!text_equal(name, step_name(id)))
            continue;
        StepRecord *record = &ret->steps[id];
        record->state = index_of(json_string(step, "state"), step_states, ARRAY_SIZE(step_states));
        record->start_ms = json_int(step, "startMs", 0);
        record->end_ms = json_int(step, "endMs", 0);
        record->critical = json_bool(step, "critical", false);
        json_to_error(json_member(step, "diagnostic"), &record->error);
    }
    return 0;
}
