#include "serve/metrics.h"

#include "state/user_checks.h"

static void add_heading(Buffer *text, const char *name, const char *help)
{
    buffer_printf(text, "# HELP gpuboot_%s %s\n# TYPE gpuboot_%s gauge\n", name, help, name);
}

static void add_steps(Buffer *text, const Timeline *timeline)
{
    const StepRecord *end = timeline->steps + timeline->count;
    add_heading(text, "step_duration_seconds", "How long each step of this boot took.");
    for (const StepRecord *step = timeline->steps; step < end; step++) {
        if (step_has_run(step))
            buffer_printf(text, "gpuboot_step_duration_seconds{step=\"%s\"} %.3f\n", step->name,
                          (double)(step->end_ms - step->start_ms) / 1000);
    }
    add_heading(text, "step_failed", "Whether the step has failed.");
    for (const StepRecord *step = timeline->steps; step < end; step++)
        buffer_printf(text, "gpuboot_step_failed{step=\"%s\"} %d\n", step->name,
                      step->state == STEP_FAILED);
    add_heading(text, "boot_seconds", "From the machine's start until the node was ready.");
    const StepRecord *ready = timeline_step(timeline, "ready");
    if (ready->state == STEP_DONE)
        buffer_printf(text, "gpuboot_boot_seconds %.3f\n", (double)ready->end_ms / 1000);
}

static void add_gpus(Buffer *text, const GpuInventory *inventory)
{
    AUTO_BUFFER Buffer rates = {0};
    add_heading(text, "gpu_healthy", "Whether the GPU at this position has had no fault.");
    for (size_t i = 0; i < inventory->count; i++)
        buffer_printf(text, "gpuboot_gpu_healthy{gpu=\"%zu\"} %d\n", i,
                      !gpu_device_any_fault(&inventory->gpus[i]));
    add_heading(text, "gpu_check",
                "What the check has found: 0 for a pass, 1 for a warning, 2 for a failure.");
    for (size_t i = 0; i < inventory->count; i++) {
        for (CheckId id = 0; id < CHECK_COUNT; id++) {
            const CheckResult *result = &inventory->gpus[i].results.of[id];
            if (result->outcome >= OUTCOME_PASSED)
                buffer_printf(text, "gpuboot_gpu_check{gpu=\"%zu\",check=\"%s\"} %d\n", i,
                              check_name(id), result->outcome - OUTCOME_PASSED);
            if (id >= FIRST_DEEP_CHECK && result->figure > 0)
                buffer_printf(&rates, "gpuboot_gpu_check_rate{gpu=\"%zu\",check=\"%s\"} %.0f\n", i,
                              check_name(id), result->figure);
        }
    }
    add_heading(text, "gpu_check_rate",
                "What a deep check has measured, in bytes or rounds a second.");
    buffer_add(text, buffer_text(&rates));
}

static void add_other_checks(Buffer *text, const Situation *situation)
{
    add_heading(text, "efa_healthy",
                "Whether the EFA at this PCI address has its driver, port and device.");
    for (size_t i = 0; situation->efas && i < situation->efas->count; i++) {
        const Efa *efa = &situation->efas->items[i];
        buffer_printf(text, "gpuboot_efa_healthy{address=\"%s\"} %d\n",
                      efa->address ? efa->address : "missing", efa->fault.code == 0);
    }
    add_heading(text, "check_passed", "Whether the document's check of this name has passed.");
    for (size_t i = 0; i < situation->config.check_count; i++) {
        Outcome outcome = user_check_outcome(&situation->config.checks[i]);
        if (outcome != OUTCOME_NOT_RUN)
            buffer_printf(text, "gpuboot_check_passed{check=\"%s\"} %d\n",
                          situation->config.checks[i].name, outcome == OUTCOME_PASSED);
    }
}

char *metrics_format(const Verdict *verdict, const Timeline *timeline, const Situation *situation)
{
    Buffer text = {0};
    add_heading(&text, "ready", "The condition GpuNodeReady, with its reason.");
    buffer_printf(&text, "gpuboot_ready{reason=\"%s\"} %d\n", verdict->reason,
                  verdict->readiness == READINESS_READY);
    add_heading(&text, "build_info", "The version of gpuboot that serves this node.");
    buffer_add(&text, "gpuboot_build_info{version=\"" GPUBOOT_VERSION "\"} 1\n");
    add_steps(&text, timeline);
    add_gpus(&text, &situation->inventory);
    add_other_checks(&text, situation);
    return buffer_take(&text);
}
