#include "boot/steps.h"

#include "base/clock.h"
#include "image/prepull.h"
#include "node/disks.h"
#include "node/environment.h"
#include "node/units.h"

static int step_environment(Boot *boot, int64_t deadline_ms, Error *err)
{
    environment_export(&boot->config);
    if (boot->options->preparing)
        return 0;
    return environment_apply(&boot->config, boot->options->files_only, deadline_ms, err);
}

static int step_disks(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (boot->config.instance.disk_strategy == DISKS_UNTOUCHED)
        return STEP_NOT_NEEDED;
    int r = disks_set_up(&boot->config.instance, deadline_ms, err);
    return r < 0 ? r : r == 0 ? STEP_NOT_NEEDED : 0;
}

static int step_serve(Boot *boot, int64_t deadline_ms, Error *err)
{
    return units_start_serve(boot->facts.gpuboot_path, deadline_ms, err);
}

static int step_images(Boot *boot, int64_t deadline_ms, Error *err)
{
    (void)deadline_ms;
    if (boot->config.image_count == 0)
        return STEP_NOT_NEEDED;
    return prepull_images(&boot->config,
                          boot->options->preparing ? PREPULL_FOR_PREPARE : PREPULL_FOR_GATE, err);
}

#define NEEDS(name) STEP_BIT(STEP_##name)

const Step boot_steps[STEP_COUNT] = {
    [STEP_CONFIG] = {step_config, 0, 2 * MINUTE_MS},
    [STEP_ENVIRONMENT] = {step_environment, NEEDS(CONFIG), 2 * MINUTE_MS},
    [STEP_CLUSTER] = {step_cluster, NEEDS(ENVIRONMENT), 3 * MINUTE_MS},
    [STEP_IDENTITY] = {step_identity, NEEDS(ENVIRONMENT), 3 * MINUTE_MS},
    [STEP_DISKS] = {step_disks, NEEDS(ENVIRONMENT), 10 * MINUTE_MS},
    [STEP_DRIVER] = {step_driver, NEEDS(ENVIRONMENT), 45 * MINUTE_MS},
    [STEP_TOOLKIT] = {step_toolkit, NEEDS(ENVIRONMENT), 45 * MINUTE_MS},
    /* It waits for the driver, so that nothing is installed for one that cannot run it. */
    [STEP_CUDA] = {step_cuda, NEEDS(DRIVER), 45 * MINUTE_MS},
    [STEP_GPUS] = {step_gpus, NEEDS(DRIVER) | NEEDS(TOOLKIT) | NEEDS(CUDA), 10 * MINUTE_MS},
    [STEP_CONTAINERD] = {step_containerd, NEEDS(DISKS), 3 * MINUTE_MS},
    /* It has work only where the toolkit came after containerd had started. */
    [STEP_RUNTIME] = {step_runtime, NEEDS(TOOLKIT) | NEEDS(CONTAINERD), 3 * MINUTE_MS},
    [STEP_SERVE] = {step_serve, NEEDS(DISKS), 2 * MINUTE_MS},
    [STEP_IMAGES] = {step_images, NEEDS(CONTAINERD), 0},
    [STEP_KUBELET] = {step_kubelet,
                      NEEDS(CLUSTER) | NEEDS(IDENTITY) | NEEDS(CONTAINERD) | NEEDS(SERVE) |
                          NEEDS(GPUS) | NEEDS(RUNTIME),
                      6 * MINUTE_MS},
    [STEP_READY] = {step_ready, NEEDS(KUBELET) | NEEDS(GPUS) | NEEDS(RUNTIME) | NEEDS(IMAGES),
                    5 * MINUTE_MS},
};

unsigned step_needs(const Boot *boot, StepId id)
{
    /* Turning MIG on can take a reboot, which a node that has joined must be spared. */
    const GpuConfig *gpu = &boot->config.gpu;
    bool gpus_block = (gpu->block_join || gpu->mig.profiles.count > 0) && boot->first_join;
    return boot_steps[id].needs &
           ~(id == STEP_KUBELET && !gpus_block ? NEEDS(GPUS) | NEEDS(RUNTIME) : 0);
}
