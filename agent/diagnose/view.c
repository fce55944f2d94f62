#include "diagnose/view.h"

#include "base/process.h"
#include "state/gpu_faults.h"
#include "state/node_report.h"

/* Before `serve` has reported, and while 0.1.0's still runs. */
static void infer_verdict(const NodeReport *report, Verdict *ret)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    AUTO_JSON cJSON *faults = gpu_faults_read();
    Error none = {0};
    (void)gpu_inventory_read(&inventory, &none);
    const GpuDevice *unfit = gpu_inventory_first_fault(&inventory);
    gpu_faults_apply(faults, &inventory);
    const GpuDevice *faulty = gpu_inventory_first_fault(&inventory);
    if (faulty)
        verdict_set(ret, READINESS_FAILED, REASON_GPU_UNHEALTHY,
                    faulty == unfit ? "gpus-failed" : "gpu-unhealthy", &faulty->fault);
    else if (report->ready)
        *ret = (Verdict){READINESS_READY, xstrdup(REASON_READY),
                         .message = xstrdup("The node is ready")};
    else
        verdict_set(ret, READINESS_WAITING, REASON_INSTALLING, "not-finished",
                    &(Error){.message = "the boot has not ended yet"});
}

void view_read_verdict(Verdict *ret)
{
    AUTO_NODE_REPORT NodeReport report = {0};
    node_report_read(&report);
    if (report.verdict.readiness == READINESS_UNKNOWN) {
        infer_verdict(&report, ret);
    } else if (report.verdict.readiness != READINESS_READY || process_exists(report.pid)) {
        *ret = report.verdict;
        report.verdict = (Verdict){0};
    } else {
        Error cause = {0};
        view_explain_stop(&cause);
        verdict_set(ret, READINESS_WAITING, REASON_PODS_CANNOT_START, "service-down", &cause);
    }
}

void view_explain_stop(Error *ret)
{
    (void)error_set(ret, -ESRCH,
                    "gpuboot-serve.service is not running, so nothing offers or "
                    "watches the GPUs");
    (void)error_fix(ret, "run 'systemctl start gpuboot-serve'");
}

/* Once the gate has opened, the steps that hold it no longer keep a node from being ready. */
static bool is_finishing(const Timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++) {
        if (*timeline->steps[i].waiting_reason && timeline->steps[i].state == STEP_RUNNING)
            return false;
    }
    return timeline_is_under_way(timeline);
}

BootState view_state(const Verdict *verdict, const Timeline *timeline)
{
    if (verdict->readiness == READINESS_READY)
        return is_finishing(timeline) ? BOOT_BOOTING : BOOT_READY;
    return verdict->readiness == READINESS_FAILED || timeline->state == BOOT_FAILED ? BOOT_FAILED
                                                                                    : BOOT_BOOTING;
}
