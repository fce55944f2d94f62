#include "serve/metrics.h"

static void add_heading(Buffer *text, const char *name, const char *help)
{
    buffer_printf(text, "# HELP gpuboot_%s %s\n# TYPE gpuboot_%s gauge\n", name, help, name);
}

static bool has_ended(const StepRecord *step)
{
    return step->state == STEP_DONE || step->state == STEP_FAILED;
}

static void add_steps(Buffer *text, const Timeline *timeline)
{
    const StepRecord *steps = timeline->steps;
    add_heading(text, "step_duration_seconds", "How long each step of this boot took.");
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (has_ended(&steps[id]))
            buffer_printf(text, "gpuboot_step_duration_seconds{step=\"%s\"} %.3f\n", step_name(id),
                          (double)(steps[id].end_ms - steps[id].start_ms) / 1000);
    }
    add_heading(text, "step_failed", "Whether the step has failed.");
    for (StepId id = 0; id < STEP_COUNT; id++)
        buffer_printf(text, "gpuboot_step_failed{step=\"%s\"} %d\n", step_name(id),
                      steps[id].state == STEP_FAILED);
    add_heading(text, "boot_seconds", "From the machine's start until the node was ready.");
    if (steps[STEP_READY].state == STEP_DONE)
        buffer_printf(text, "gpuboot_boot_seconds %.3f\n", (double)steps[STEP_READY].end_ms / 1000);
}

char *metrics_format(const Situation *situation, NodeReason reason)
{
    Buffer text = {0};
    add_heading(&text, "ready", "The condition GpuNodeReady, with its reason.");
    buffer_printf(&text, "gpuboot_ready{reason=\"%s\"} %d\n", node_reason_name(reason),
                  reason == REASON_READY);
    add_steps(&text, &situation->timeline);
    add_heading(&text, "gpu_healthy", "Whether the GPU at this position has had no fault.");
    for (size_t i = 0; i < situation->inventory.count; i++)
        buffer_printf(&text, "gpuboot_gpu_healthy{gpu=\"%zu\"} %d\n", i,
                      situation->inventory.gpus[i].fault.code == 0);
    return buffer_take(&text);
}

char *metrics_timeline_line(const Timeline *timeline)
{
    Buffer text = {0};
    for (StepId id = 0; id < STEP_COUNT; id++) {
        const StepRecord *step = &timeline->steps[id];
        if (has_ended(step))
            buffer_printf(&text, "%s%s %.2f+%.2f%s%s", text.size ? ", " : "", step_name(id),
                          (double)step->start_ms / 1000,
                          (double)(step->end_ms - step->start_ms) / 1000, step->critical ? "*" : "",
                          step->state == STEP_FAILED ? " failed" : "");
    }
    return buffer_take(&text);
}
