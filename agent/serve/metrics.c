#include "serve/metrics.h"

static void add_heading(Buffer *text, const char *name, const char *help)
{
    buffer_printf(text, "# HELP gpuboot_%s %s\n# TYPE gpuboot_%s gauge\n", name, help, name);
}

static bool has_run(const StepRecord *step)
{
    return step->state == STEP_DONE || step->state == STEP_FAILED;
}

static void add_steps(Buffer *text, const Timeline *timeline)
{
    const StepRecord *end = timeline->steps + timeline->count;
    add_heading(text, "step_duration_seconds", "How long each step of this boot took.");
    for (const StepRecord *step = timeline->steps; step < end; step++) {
        if (has_run(step))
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

char *metrics_format(const Verdict *verdict, const Timeline *timeline,
                     const GpuInventory *inventory)
{
    Buffer text = {0};
    add_heading(&text, "ready", "The condition GpuNodeReady, with its reason.");
    buffer_printf(&text, "gpuboot_ready{reason=\"%s\"} %d\n", verdict->reason,
                  verdict->readiness == READINESS_READY);
    add_steps(&text, timeline);
    add_heading(&text, "gpu_healthy", "Whether the GPU at this position has had no fault.");
    for (size_t i = 0; i < inventory->count; i++)
        buffer_printf(&text, "gpuboot_gpu_healthy{gpu=\"%zu\"} %d\n", i,
                      inventory->gpus[i].fault.code == 0);
    return buffer_take(&text);
}

char *metrics_timeline_line(const Timeline *timeline)
{
    Buffer text = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        const StepRecord *step = &timeline->steps[i];
        if (has_run(step))
            buffer_printf(&text, "%s%s %.2f+%.2f%s%s", text.size ? ", " : "", step->name,
                          (double)step->start_ms / 1000,
                          (double)(step->end_ms - step->start_ms) / 1000, step->critical ? "*" : "",
                          step->state == STEP_FAILED ? " failed" : "");
    }
    return buffer_take(&text);
}
