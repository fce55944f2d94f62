/* The steps that start the kubelet, and wait for what `serve` then sees of the Node. */
#include "base/clock.h"
#include "base/file_events.h"
#include "boot/steps.h"
#include "diagnose/join.h"
#include "node/kubelet.h"
#include "state/files.h"
#include "state/node_report.h"
#include "state/records.h"

/* A join takes about a second, so after this long it is worth finding out what holds it up. */
#define DIAGNOSE_EVERY_MS (3 * SECOND_MS)
/* A new access entry, a busy API server or slow DNS is given this long. */
#define PATIENCE_MS MINUTE_MS
#define RECOVERY_MS (15 * SECOND_MS)

/* Fails with a cause that cannot pass, and with any cause once give_up is set. */
static int diagnose(const Boot *boot, bool give_up, Error *err)
{
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    join_diagnose(&boot->config, &boot->facts, &diagnostics);
    for (const Diagnostic *cause = diagnostics.items; cause < diagnostics.items + diagnostics.count;
         cause++) {
        if (give_up || !join_cause_may_pass(cause->code)) {
            /* The first may be what has led to this one, as a full disk makes a kubelet exit. */
            cause = text_equal(diagnostics.items->code, "disk-full") ? diagnostics.items : cause;
            (void)error_set(err, -EIO, "%s", cause->message);
            return error_fix(err, "%s", cause->fix);
        }
    }
    return 0;
}

/* A service that was down may be one that this run has just started. */
static bool has_failed(const Verdict *verdict, int64_t since_ms)
{
    return verdict->readiness == READINESS_FAILED &&
           (!text_equal(verdict->reason, REASON_PODS_CANNOT_START) ||
            clock_now_ms() >= since_ms + RECOVERY_MS);
}

static int fail_with(const Verdict *verdict, Error *err)
{
    const Diagnostic *cause = diagnostics_first_error(&verdict->causes);
    (void)error_set(err, -EIO, "%s", cause ? cause->message : verdict->message);
    return error_fix(err, "%s", cause ? cause->fix : "see the Node's GpuNodeReady condition");
}

static int explain_silence(const NodeReport *report, Error *err)
{
    if (report->obstacle.code)
        return (*err = report->obstacle).code;
    (void)error_set(err, -ETIMEDOUT, "the Node has joined, but its GPUs are not reported ready");
    return error_fix(err, "see its GpuNodeReady condition, and 'journalctl -u gpuboot-serve'");
}

static int wait_for_node(const Boot *boot, bool for_ready, int64_t deadline_ms, Error *err)
{
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, err);
    if (watch < 0)
        return watch;
    Timeline timeline;
    if (timeline_read(&timeline, err) < 0)
        return error_code(err);
    /* A kubelet that waits for the GPUs' checks before it takes a token is given all the time. */
    int64_t give_up_ms = for_ready || !boot->first_join ? deadline_ms - PATIENCE_MS
                                                        : clock_within(PATIENCE_MS, deadline_ms);
    for (int64_t next_look_ms = clock_now_ms() + DIAGNOSE_EVERY_MS;;) {
        AUTO_NODE_REPORT NodeReport report = {0};
        node_report_read(&report);
        bool is_fresh =
            plan_id_equal(report.plan, timeline.plan) && report.timeline_ms >= timeline.updated_ms;
        if (for_ready ? is_fresh && report.ready : report.registered)
            return 0;
        if (for_ready && is_fresh && has_failed(&report.verdict, timeline.updated_ms))
            return fail_with(&report.verdict, err);
        if (file_events_wait(watch, next_look_ms) && clock_left_ms(next_look_ms) > 0)
            continue;
        bool give_up = clock_left_ms(give_up_ms) == 0;
        if (diagnose(boot, give_up && !report.registered, err) < 0)
            return error_code(err);
        if (give_up)
            return explain_silence(&report, err);
        next_look_ms = clock_now_ms() + DIAGNOSE_EVERY_MS;
    }
}

int step_kubelet(Boot *boot, int64_t deadline_ms, Error *err)
{
    const BootOptions *options = boot->options;
    if (kubelet_apply(&boot->config, &boot->facts, options->files_only, deadline_ms, err) < 0)
        return error_code(err);
    if (options->files_only)
        return 0;
    if (state_mark(STATE_JOINED, boot->facts.instance_id, err) < 0)
        return error_code(err);
    bool leaves_rest_to_unit = options->omitted_steps & STEP_BIT(STEP_READY);
    return leaves_rest_to_unit ? 0 : wait_for_node(boot, false, deadline_ms, err);
}

int step_ready(Boot *boot, int64_t deadline_ms, Error *err)
{
    return wait_for_node(boot, true, deadline_ms, err);
}
