#include "boot/auto_scaling.h"

#include <systemd/sd-daemon.h>

#include "aws/imds.h"
#include "aws/signals.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "state/records.h"
#include "state/sent_signals.h"

#define LIFECYCLE_PATH "autoscaling/target-lifecycle-state"
#define SIGNAL_TIMEOUT_MS MINUTE_MS
/* IMDS has no event for the state, and can lack it for the first moments of a launch. */
#define LOOK_EVERY_MS (2 * SECOND_MS)
#define STATE_PATIENCE_MS (30 * SECOND_MS)

int auto_scaling_find_state(Boot *boot, int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *state = NULL;
    Retry retry = {.deadline_ms = deadline_ms,
                   .patience_ms = STATE_PATIENCE_MS,
                   .longest_pause_ms = LOOK_EVERY_MS};
    int r = 0;
    while (boot->first_join &&
           (r = imds_get_text(LIFECYCLE_PATH, deadline_ms, &state, err)) == -ENOENT &&
           boot->config.report.hook_name && retry_wait(&retry))
        continue;
    boot->warm = state && text_after(state, "Warmed:");
    return r == -ENOENT ? 0 : r;
}

void auto_scaling_wait_in_service(void)
{
    log_info("waiting in the warm pool");
    (void)sd_notify(0, "STATUS=Waiting in the warm pool");
    for (;; clock_sleep_ms(LOOK_EVERY_MS)) {
        AUTO_FREE char *state = NULL;
        Error ignored = {0};
        (void)imds_get_text(LIFECYCLE_PATH, clock_now_ms() + MINUTE_MS, &state, &ignored);
        if (text_equal(state, "InService"))
            return;
    }
}

typedef int SignalFunction(const ReportConfig *report, const Facts *facts, bool success,
                           int64_t deadline_ms, Error *err);

/* Returns whether the matter is settled. One that is not is left to the next try. */
static bool signal_once(SignalFunction *send, const char *receiver, const Boot *boot, bool success)
{
    AUTO_FREE char *name =
        xasprintf("%s %s %s", receiver, boot->options->preparing ? "warm" : "launch",
                  success ? "success" : "failure");
    Error err = {0};
    if (sent_signals_contain(name))
        return true;
    int r =
        send(&boot->config.report, &boot->facts, success, clock_now_ms() + SIGNAL_TIMEOUT_MS, &err);
    if (r < 0 && r != -EALREADY) {
        log_warning("a signal was not sent: %s; %s", err.message, error_remedy(&err));
        log_console("WARNING a signal was not sent: %s; %s", err.message, error_remedy(&err));
        return false;
    }
    if (r < 0)
        log_info("nothing waits for a signal: %s", err.message);
    if (sent_signals_add(name, &err) < 0)
        log_error(&err);
    return true;
}

void auto_scaling_signal(const Boot *boot, bool success)
{
    const ReportConfig *report = &boot->config.report;
    const char *instance_id = boot->facts.instance_id;
    Error err = {0};
    if (!instance_id)
        return;
    if (report->hook_name) {
        AUTO_FREE char *hook = xasprintf("hook %s/%s", report->hook_group ? report->hook_group : "",
                                         report->hook_name);
        (void)signal_once(lifecycle_action_complete, hook, boot, success);
    }
    if (report->stack && report->resource && !boot->options->preparing &&
        !state_is_marked(STATE_SIGNALLED_CLOUDFORMATION, instance_id) &&
        signal_once(cloudformation_signal, "stack", boot, success) &&
        state_mark(STATE_SIGNALLED_CLOUDFORMATION, instance_id, &err) < 0)
        log_error(&err);
}
