#include "boot/steps.h"

#include "base/clock.h"
#include "image/prepull.h"
#include "node/disks.h"
#include "node/environment.h"
#include "node/units.h"
#include "state/image_progress.h"

int step_environment(Boot *boot, int64_t deadline_ms, Error *err)
{
    environment_export(&boot->config);
    if (boot->options->preparing)
        return 0;
    return environment_apply(&boot->config, boot->options->files_only, deadline_ms, err);
}

int step_disks(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (boot->config.instance.disk_strategy == DISKS_UNTOUCHED)
        return STEP_NOT_NEEDED;
    int r = disks_set_up(&boot->config.instance, deadline_ms, err);
    return r < 0 ? r : r == 0 ? STEP_NOT_NEEDED : 0;
}

int step_serve(Boot *boot, int64_t deadline_ms, Error *err)
{
    return units_start_serve(boot->facts.gpuboot_path, deadline_ms, err);
}

int step_images(Boot *boot, int64_t deadline_ms, Error *err)
{
    (void)deadline_ms;
    if (boot->config.image_count == 0)
        return STEP_NOT_NEEDED;
    if (!boot->options->preparing && image_progress_publish(&boot->config, NULL, err) < 0)
        return error_code(err);
    return prepull_images(&boot->config,
                          boot->options->preparing ? PREPULL_FOR_PREPARE : PREPULL_FOR_GATE, err);
}

#define STEP_ROW(id, name_, needs_, ...) {#name_, step_##name_, .needs = (needs_), __VA_ARGS__},

const Step boot_steps[STEP_COUNT] = {BOOT_STEPS(STEP_ROW)};
_Static_assert(STEP_COUNT < TIMELINE_STEP_LIMIT, "the timeline has no room for a step");

unsigned step_needs(const Boot *boot, StepId id)
{
    /* Turning MIG on can take a reboot, which a node that has joined must be spared. */
    const GpuConfig *gpu = &boot->config.gpu;
    unsigned dropped = 0;
    if (!boot->first_join || !gpu->block_join)
        dropped |= NEEDS(EFA) | NEEDS(CHECKS);
    if (!boot->first_join || (!gpu->block_join && gpu->mig.profiles.count == 0))
        dropped |= NEEDS(GPUS) | NEEDS(RUNTIME);
    return boot_steps[id].needs & ~(id == STEP_KUBELET ? dropped : 0);
}

bool step_is_omitted(const BootOptions *options, StepId id)
{
    unsigned omitted = options->omitted_steps;
    if (omitted & STEPS_AFTER_JOIN)
        omitted |= steps_of_downloads();
    return omitted & STEP_BIT(id) || (options->preparing && !boot_steps[id].prepares);
}

unsigned steps_of_downloads(void)
{
    unsigned holders = 0;
    for (StepId id = 0; id < STEP_COUNT; id++)
        holders |= boot_steps[id].waiting_reason ? STEP_BIT(id) : 0;
    return holders & ~(NEEDS(CONTAINER) | NEEDS(CHECKS));
}

void steps_blank_timeline(Timeline *ret)
{
    *ret = (Timeline){0};
    for (const Step *step = boot_steps; step < boot_steps + STEP_COUNT; step++)
        (void)timeline_add(ret, step->name, step->waiting_reason, step->failure_reason);
}
