#include "serve/verdict.h"

#include "catalog/cuda_versions.h"

static void add_sentence(Buffer *message, const char *text, const char *fix)
{
    if (*text)
        buffer_printf(message, "%s%s%s%s", message->size ? ". " : "", text, *fix ? "; " : "", fix);
}

/* Returns REASON_READY if there is nothing to say against the GPUs. */
static NodeReason judge_gpus(const Situation *situation, Buffer *message)
{
    const StepRecord *steps = situation->timeline.steps;
    const GpuInventory *inventory = &situation->inventory;
    if (!situation->config.gpu.enabled || steps[STEP_GPUS].state == STEP_SKIPPED)
        return REASON_READY;
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code < 0)
            add_sentence(message, inventory->gpus[i].fault.message, inventory->gpus[i].fault.fix);
    }
    if (message->size > 0)
        return REASON_GPU_UNHEALTHY;
    static const StepId judged[] = {STEP_DRIVER, STEP_TOOLKIT, STEP_CUDA, STEP_GPUS, STEP_RUNTIME};
    for (size_t i = 0; i < ARRAY_SIZE(judged); i++) {
        StepId id = judged[i];
        if (steps[id].state != STEP_FAILED)
            continue;
        add_sentence(message, steps[id].error.message, steps[id].error.fix);
        return id == STEP_GPUS ? REASON_GPU_UNHEALTHY : REASON_INSTALL_FAILED;
    }
    if (inventory->count > 0)
        return REASON_READY;
    buffer_add(message, "Setting up the NVIDIA driver and checking the GPUs");
    return REASON_INSTALLING;
}

Verdict verdict_reach(const Situation *situation)
{
    const GpuInventory *inventory = &situation->inventory;
    AUTO_BUFFER Buffer images = {0};
    ImageGate gate = image_progress_gate(&situation->config, &situation->images, &images);
    Verdict verdict = {0};
    verdict.reason = judge_gpus(situation, &verdict.message);
    verdict.gate_open =
        inventory->count > 0 && (situation->gate_has_opened || gate == IMAGE_GATE_OPEN);
    if (verdict.reason != REASON_READY)
        return verdict;

    if (gate != IMAGE_GATE_OPEN && !situation->gate_has_opened)
        verdict.reason =
            gate == IMAGE_GATE_PULLING ? REASON_PULLING_IMAGES : REASON_IMAGE_UNAVAILABLE;
    else if (inventory->count > 0)
        buffer_printf(&verdict.message, "%zu x %s passed the checks, on driver %s",
                      inventory->count, inventory->gpus[0].product, inventory->driver_version);
    else
        buffer_add(&verdict.message, "The node is up, with no GPUs for gpuboot to look after");
    if (verdict.reason != REASON_READY || gate != IMAGE_GATE_PULLING)
        add_sentence(&verdict.message, buffer_text(&images), "");
    return verdict;
}

char *verdict_cuda_warning(const Situation *situation)
{
    const GpuInventory *inventory = &situation->inventory;
    AUTO_BUFFER Buffer message = {0};
    for (size_t i = 0; i < situation->images.count && inventory->cuda_version; i++) {
        const ImageProgress *image = &situation->images.items[i];
        if (!cuda_runs_under(image->cuda_needed, inventory->cuda_version))
            buffer_printf(&message, "%s asks for CUDA %s in NVIDIA_REQUIRE_CUDA, ", image->name,
                          image->cuda_needed);
    }
    if (message.size == 0)
        return NULL;
    return xasprintf(
        "%sbut driver %s runs up to %s; set gpu.cuda.version to get a driver that does",
        message.data, inventory->driver_version, inventory->cuda_version);
}
