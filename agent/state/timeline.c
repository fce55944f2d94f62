#include "state/timeline.h"

#include <stdio.h>

#include "base/file.h"
#include "base/process.h"
#include "state/store.h"
#include "types/verdict.h"

static const char *const step_states[] = {"pending", "running", "done", "skipped", "failed"};
static const char *const boot_states[] = {"booting", "ready", "failed"};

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

bool step_has_run(const StepRecord *record)
{
    return record->state == STEP_DONE || record->state == STEP_FAILED;
}

bool step_has_ended(const StepRecord *record)
{
    return step_passed(record) || record->state == STEP_FAILED;
}

static void copy_word(char to[STEP_WORD_SIZE], const char *word)
{
    snprintf(to, STEP_WORD_SIZE, "%s", word ? word : "");
}

StepRecord *timeline_add(Timeline *timeline, const char *name, const char *waiting_reason,
                         const char *failure_reason)
{
    StepRecord *step = &timeline->steps[timeline->count++];
    *step = (StepRecord){0};
    copy_word(step->name, name);
    copy_word(step->waiting_reason, waiting_reason);
    copy_word(step->failure_reason, failure_reason);
    return step;
}

const StepRecord *timeline_step(const Timeline *timeline, const char *name)
{
    static const StepRecord pending;
    for (size_t i = 0; i < timeline->count; i++) {
        if (text_equal(timeline->steps[i].name, name))
            return &timeline->steps[i];
    }
    return &pending;
}

bool timeline_is_under_way(const Timeline *timeline)
{
    return timeline->state == BOOT_BOOTING && timeline->count > 0 &&
           (timeline->pid == 0 || process_exists(timeline->pid));
}

static cJSON *time_to_json(int64_t time_ms)
{
    return time_ms > 0 ? cJSON_CreateNumber((double)time_ms) : cJSON_CreateNull();
}

static cJSON *step_to_json(const StepRecord *record)
{
    cJSON *step = cJSON_CreateObject();

    json_set_string(step, "name", record->name);
    json_set_string(step, "state", step_state_name(record->state));
    json_set(step, "startMs", time_to_json(record->start_ms));
    json_set(step, "endMs", time_to_json(record->end_ms));
    cJSON_AddBoolToObject(step, "critical", record->critical);
    if (record->state == STEP_FAILED) {
        cJSON *diagnostic = json_from_error(&record->error);
        AUTO_FREE char *code = xasprintf("%s-failed", record->name);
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
    for (size_t i = 0; i < timeline->count; i++)
        cJSON_AddItemToArray(steps, step_to_json(&timeline->steps[i]));
    return json;
}

static int write_to(const char *path, const Timeline *timeline, Error *err)
{
    AUTO_JSON cJSON *json = timeline_to_json(timeline);
    const cJSON *steps = json_member(json, "steps");
    const StepRecord *record = timeline->steps;
    cJSON *step = NULL;
    cJSON_ArrayForEach (step, steps) {
        json_set_string(step, "waitingReason", record->waiting_reason);
        json_set_string(step, "failureReason", record++->failure_reason);
    }
    json_set_string(json, "plan", timeline->plan.text);
    json_set_int(json, "pid", timeline->pid);
    json_set_int(json, "updatedMs", timeline->updated_ms);
    return store_write(path, json, 0644, err);
}

int timeline_publish(const Timeline *timeline, Error *err)
{
    return write_to(TIMELINE_PATH, timeline, err);
}

/* An unknown name gives the first. */
static size_t index_of(const char *name, const char *const *names, size_t count)
{
    while (--count > 0 && !text_equal(names[count], name))
        continue;
    return count;
}

/* 0.1.0's timeline leaves these to the reader. */
static void add_first_reasons(StepRecord *record)
{
    static const char *const reasons[][3] = {
        {"driver", NULL, REASON_INSTALL_FAILED},         {"toolkit", NULL, REASON_INSTALL_FAILED},
        {"cuda", NULL, REASON_INSTALL_FAILED},           {"gpus", NULL, REASON_GPU_UNHEALTHY},
        {"images", "PullingImages", "ImageUnavailable"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        if (text_equal(record->name, reasons[i][0])) {
            copy_word(record->waiting_reason, reasons[i][1]);
            copy_word(record->failure_reason, reasons[i][2]);
        }
    }
}

static int read_from(const char *path, Timeline *ret, Error *err)
{
    AUTO_JSON cJSON *json = NULL;
    int r = store_read(path, &json, err);
    *ret = (Timeline){index_of(json_string(json, "state"), boot_states, ARRAY_SIZE(boot_states)),
                      plan_id_from_text(json_string(json, "plan")), (pid_t)json_int(json, "pid", 0),
                      .updated_ms = json_int(json, "updatedMs", 0)};
    const cJSON *steps = json_member(json, "steps"), *step = NULL;
    cJSON_ArrayForEach (step, steps) {
        /* The last place is for the wait for scripts. */
        if (ret->count == TIMELINE_STEP_LIMIT - 1)
            break;
        StepRecord *record =
            timeline_add(ret, json_string(step, "name"), json_string(step, "waitingReason"),
                         json_string(step, "failureReason"));
        if (!json_member(step, "failureReason"))
            add_first_reasons(record);
        record->state = index_of(json_string(step, "state"), step_states, ARRAY_SIZE(step_states));
        record->start_ms = json_int(step, "startMs", 0);
        record->end_ms = json_int(step, "endMs", 0);
        record->critical = json_bool(step, "critical", false);
        json_to_error(json_member(step, "diagnostic"), &record->error);
    }
    return r;
}

int timeline_read(Timeline *ret, Error *err)
{
    int r = read_from(TIMELINE_PATH, ret, err);
    return r == 0 || r == -ENOENT ? 0
                                  : error_default_fix(err, "run 'gpuboot init' to write it again");
}

int timeline_keep_as_boot(const Timeline *timeline, Error *err)
{
    return file_exists(BOOT_TIMELINE_PATH) ? 0 : write_to(BOOT_TIMELINE_PATH, timeline, err);
}

int timeline_publish_scripts(int64_t start_ms, int64_t end_ms, Error *err)
{
    Timeline wait = {0};
    StepRecord *step = timeline_add(&wait, "scripts", NULL, NULL);
    step->state = end_ms ? STEP_DONE : STEP_RUNNING;
    step->start_ms = start_ms;
    step->end_ms = end_ms;
    return write_to(SCRIPTS_WAIT_PATH, &wait, err);
}

void timeline_for_display(Timeline *timeline)
{
    Timeline earlier;
    Error none = {0};
    (void)read_from(BOOT_TIMELINE_PATH, &earlier, &none);
    for (StepRecord *step = timeline->steps; step < timeline->steps + timeline->count; step++) {
        const StepRecord *in_boot = timeline_step(&earlier, step->name);
        if (step_has_ended(in_boot) && step->state != STEP_RUNNING && step->state != STEP_FAILED)
            *step = *in_boot;
    }
    (void)read_from(SCRIPTS_WAIT_PATH, &earlier, &none);
    if (earlier.count == 0)
        return;
    /* A script can run the first steps itself, and then the boot has not waited. */
    const StepRecord *first = timeline->steps;
    earlier.steps[0].critical =
        first->state == STEP_PENDING ||
        (earlier.steps[0].end_ms && first->start_ms >= earlier.steps[0].end_ms);
    memmove(timeline->steps + 1, timeline->steps, timeline->count++ * sizeof(*timeline->steps));
    timeline->steps[0] = earlier.steps[0];
}
