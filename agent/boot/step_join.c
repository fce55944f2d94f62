/* The steps that start the kubelet, and wait for what `serve` then sees of the Node. */
#include "base/clock.h"
#include "base/watch.h"
#include "boot/steps.h"
#include "model/node_report.h"
#include "model/paths.h"
#include "model/state.h"
#include "node/kubelet.h"

/* systemd tells nobody when a service is waiting to be restarted, so that is looked at. */
#define KUBELET_LOOK_MS (2 * SECOND_MS)
/* A new access entry takes some seconds to apply. */
#define REFUSAL_PATIENCE_MS (45 * SECOND_MS)

static int explain_timeout(const NodeReport *report, bool for_ready, Error *err)
{
    if (report->obstacle.code) {
        *err = report->obstacle;
        return error_code(err);
    }
    if (for_ready) {
        (void)error_set(err, -ETIMEDOUT, "the Node has joined, but does not report its GPUs ready");
        return error_fix(err, "see its GpuNodeReady condition, and 'journalctl -u gpuboot-serve'");
    }
    (void)error_set(err, -ETIMEDOUT, "the kubelet runs, but has not registered its Node");
    return error_fix(err, "see 'journalctl -u kubelet'");
}

static int wait_for_node(bool for_ready, int64_t deadline_ms, Error *err)
{
    AUTO_CLOSE int watch = watch_open(RUN_DIRECTORY, err);
    if (watch < 0)
        return watch;
    int64_t give_up_ms = deadline_ms;
    for (;;) {
        NodeReport report;
        node_report_read(&report);
        if (for_ready ? report.ready : report.registered)
            return 0;
        if (!report.obstacle.code)
            give_up_ms = deadline_ms;
        else if (give_up_ms == deadline_ms)
            give_up_ms = clock_within(REFUSAL_PATIENCE_MS, deadline_ms);
        if (clock_left_ms(give_up_ms) == 0)
            return explain_timeout(&report, for_ready, err);
        if (!watch_wait(watch, clock_within(KUBELET_LOOK_MS, give_up_ms)) &&
            kubelet_check_running(err) < 0)
            return error_code(err);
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
    return leaves_rest_to_unit ? 0 : wait_for_node(false, deadline_ms, err);
}

int step_ready(Boot *boot, int64_t deadline_ms, Error *err)
{
    (void)boot;
    return wait_for_node(true, deadline_ms, err);
}
