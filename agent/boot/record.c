#include "boot/record.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "boot/steps.h"
#include "state/console.h"
#include "state/plan.h"

void record_open(BootRecord *ret, const Boot *boot)
{
    Timeline last;
    Error ignored = {0};
    (void)timeline_read(&last, &ignored);
    if (last.state == BOOT_READY && !boot->options->preparing)
        (void)timeline_keep_as_boot(&last, &ignored);

    /* By name, since another release may have left it. */
    *ret = (BootRecord){.boot = boot};
    steps_blank_timeline(&ret->shown);
    ret->shown.state = last.state;
    ret->shown.plan = last.plan;
    for (StepRecord *step = ret->shown.steps; step < ret->shown.steps + STEP_COUNT; step++) {
        if (timeline_step(&last, step->name)->state != STEP_PENDING)
            *step = *timeline_step(&last, step->name);
    }
}

static void log_step(const Boot *boot, const StepRecord *step)
{
    bool failed = step->state == STEP_FAILED;
    long long duration_ms = step->end_ms - step->start_ms;
    if (!failed && step->state != STEP_DONE)
        return;
    AUTO_LIST StringList fields = {0};
    list_printf(&fields, "GPUBOOT_STEP=%s", step->name);
    list_printf(&fields, "GPUBOOT_STATE=%s", step_state_name(step->state));
    list_printf(&fields, "GPUBOOT_DURATION_MS=%lld", duration_ms);
    AUTO_FREE char *sentence = xasprintf("%s; %s", step->error.message, step->error.fix);
    AUTO_FREE char *message = failed ? xasprintf("FAILED %s: %s", step->name, sentence)
                                     : xasprintf("%s: done in %lld ms", step->name, duration_ms);
    log_with_fields(failed, message, &fields);
    if (failed && (!boot->options->preparing || boot->options->in_warm_pool))
        console_tell_failure(step->name, sentence);
}

/* Goes back from the step that ended last, each time to the need that ended last. */
static void mark_critical_path(const Boot *boot, Timeline *timeline)
{
    for (StepId id = 0; id < STEP_COUNT; id++)
        timeline->steps[id].critical = false;
    for (unsigned candidates = STEP_BIT(STEP_COUNT) - 1; candidates;) {
        StepRecord *last = NULL;
        for (StepId id = 0; id < STEP_COUNT; id++) {
            StepRecord *step = &timeline->steps[id];
            if (candidates & STEP_BIT(id) && step->end_ms > 0 &&
                (!last || step->end_ms >= last->end_ms))
                last = step;
        }
        if (!last)
            return;
        last->critical = true;
        candidates =
            last == timeline->steps ? 0 : step_needs(boot, (StepId)(last - timeline->steps));
    }
}

static bool plan_is_published(PlanId id)
{
    AUTO_CONFIG Config published = {0};
    AUTO_FACTS Facts facts = {0};
    Error ignored = {0};
    return plan_read(&published, &facts, &ignored) == 0 && plan_id_equal(plan_id(&published), id);
}

int record_plan(BootRecord *record, const Timeline *run, StepId id, Error *err)
{
    const Boot *boot = record->boot;
    if (boot->options->preparing)
        return 0;
    if (id == STEP_CONFIG && run->steps[id].state == STEP_DONE) {
        PlanId plan = plan_id(&boot->config);
        if (!plan_is_published(plan) && plan_publish(&boot->config, &boot->facts, err) < 0)
            return error_code(err);
        if (!plan_id_equal(record->shown.plan, plan))
            steps_blank_timeline(&record->shown);
        record->shown.plan = plan;
        return 0;
    }
    if (record->plan_is_complete || !step_passed(&run->steps[STEP_CLUSTER]) ||
        !step_passed(&run->steps[STEP_IDENTITY]))
        return 0;
    record->plan_is_complete = true;
    return plan_publish(&boot->config, &boot->facts, err);
}

static BootState overall_state(const Timeline *timeline)
{
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (timeline->steps[id].state == STEP_FAILED)
            return BOOT_FAILED;
    }
    return timeline->steps[STEP_READY].state == STEP_DONE ? BOOT_READY : BOOT_BOOTING;
}

static void notify_systemd(const Timeline *run)
{
    AUTO_LIST StringList names = {0};
    for (StepId id = 0; id < STEP_COUNT; id++) {
        const StepRecord *step = &run->steps[id];
        if (step->state == STEP_RUNNING)
            list_add(&names, step->name);
        if (step->state == STEP_FAILED) {
            AUTO_FREE char *cause = text_one_line(xstrdup(step->error.message));
            (void)sd_notifyf(0, "STATUS=FAILED %s: %s", step->name, cause);
            return;
        }
    }
    AUTO_FREE char *running = list_join(&names, ", ");
    if (run->steps[STEP_READY].state == STEP_DONE)
        (void)sd_notify(0, "READY=1\nSTATUS=Ready");
    else if (names.count > 0)
        (void)sd_notifyf(0, "STATUS=Running: %s", running);
}

void record_step(BootRecord *record, const Timeline *run, StepId id)
{
    const StepRecord *step = &run->steps[id];
    Error err = {0};
    log_step(record->boot, step);
    /* Input that was refused has changed nothing, so a node that was ready still is. */
    if (record->boot->options->preparing ||
        (step->state == STEP_FAILED && record->boot->bad_input &&
         record->shown.state == BOOT_READY))
        return;

    if (step->state == STEP_FAILED || !step_passed(&record->shown.steps[id])) {
        record->shown.steps[id] = *step;
        if (id != STEP_CONFIG || step->state != STEP_RUNNING)
            mark_critical_path(record->boot, &record->shown);
    }
    record->shown.state = overall_state(&record->shown);
    record->shown.pid = getpid();
    record->shown.updated_ms = clock_now_ms();
    if (timeline_publish(&record->shown, &err) < 0)
        log_error(&err);
    notify_systemd(run);
}
