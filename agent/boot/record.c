#include "boot/record.h"

#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "base/log.h"
#include "model/paths.h"
#include "model/plan.h"

void record_open(BootRecord *ret, const Boot *boot)
{
    Error ignored = {0};
    *ret = (BootRecord){.boot = boot};
    (void)timeline_read(&ret->shown, &ignored);
}

/* The unit tries again after a failure, and the console is read by people. */
static void tell_console(StepId id, const Error *error)
{
    AUTO_FREE char *line = text_trim(
        text_one_line(xasprintf("FAILED %s: %s; %s", step_name(id), error->message,
                                *error->fix ? error->fix : "see 'journalctl -u gpuboot'")));
    AUTO_FREE char *path = xasprintf(RUN_DIRECTORY "/console-%s", step_name(id));
    AUTO_FREE char *last = file_read_text(path);
    Error ignored = {0};
    if (text_equal(last, line))
        return;
    log_console("%s", line);
    (void)file_write_text(path, line, 0644, &ignored);
}

static void log_step(const Boot *boot, StepId id, const StepRecord *step)
{
    if (step->state == STEP_DONE)
        log_info("%s: done in %lld ms", step_name(id), (long long)(step->end_ms - step->start_ms));
    if (step->state != STEP_FAILED)
        return;
    Error error = step->error;
    (void)error_wrap(&error, "FAILED %s", step_name(id));
    log_error(&error);
    if (!boot->options->preparing)
        tell_console(id, &step->error);
}

static bool config_is_published(const Config *config)
{
    AUTO_CONFIG Config published = {0};
    AUTO_FACTS Facts facts = {0};
    Error ignored = {0};
    return plan_read(&published, &facts, &ignored) == 0 &&
           cJSON_Compare(published.document, config->document, true);
}

static int publish_plan(BootRecord *record, const Timeline *run, StepId id, Error *err)
{
    const Boot *boot = record->boot;
    if (id == STEP_CONFIG && run->steps[id].state == STEP_DONE) {
        if (config_is_published(&boot->config))
            return 0;
        record->shown = (Timeline){0};
        return plan_publish(&boot->config, &boot->facts, err);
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
            list_add(&names, step_name(id));
        if (step->state == STEP_FAILED) {
            AUTO_FREE char *cause = text_one_line(xstrdup(step->error.message));
            (void)sd_notifyf(0, "STATUS=FAILED %s: %s", step_name(id), cause);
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
    log_step(record->boot, id, step);
    /* Input that was refused has changed nothing, so a node that was ready still is. */
    if (record->boot->options->preparing ||
        (step->state == STEP_FAILED && record->boot->bad_input &&
         record->shown.state == BOOT_READY))
        return;
    if (publish_plan(record, run, id, &err) < 0)
        log_error(&err);

    if (step->state == STEP_FAILED || !step_passed(&record->shown.steps[id]))
        record->shown.steps[id] = *step;
    record->shown.state = overall_state(&record->shown);
    if (timeline_publish(&record->shown, &err) < 0)
        log_error(&err);
    notify_systemd(run);
}
