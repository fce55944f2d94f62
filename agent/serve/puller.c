#include "serve/puller.h"

#include "base/clock.h"
#include "catalog/cuda_versions.h"
#include "state/image_progress.h"
#include "state/warnings.h"

#define DOWN_LIMIT_MS (2 * MINUTE_MS)

static void warn_of_newer_cuda(const Situation *situation)
{
    const GpuInventory *inventory = &situation->inventory;
    AUTO_PROGRESS ProgressList images = {0};
    image_progress_read(&images);
    for (size_t i = 0; i < situation->config.image_count && inventory->cuda_version; i++) {
        const Progress *image = progress_find(&images, situation->config.images[i].name);
        if (image && !cuda_runs_under(image->cuda_needed, inventory->cuda_version))
            warning_publish("ImageNeedsNewerCuda",
                            "%s asks for CUDA %s in NVIDIA_REQUIRE_CUDA, but driver %s runs up to "
                            "%s; set gpu.cuda.version to get a driver that does",
                            image->name, image->cuda_needed, inventory->driver_version,
                            inventory->cuda_version);
    }
}

static bool has_given_up_on_an_image(const Config *config)
{
    AUTO_PROGRESS ProgressList images = {0};
    image_progress_read(&images);
    for (size_t i = 0; i < config->image_count; i++) {
        const Progress *image = progress_find(&images, config->images[i].name);
        if (config->images[i].policy == POLICY_BACKGROUND && image &&
            image->state == PROGRESS_FAILED)
            return true;
    }
    return false;
}

void puller_tend(Puller *puller, const Situation *situation, int64_t *wake_ms)
{
    const Timeline *timeline = &situation->timeline;
    Supervised *child = &puller->child;
    /* Another `init` on a node that is up asks for another try. */
    if (timeline->pid != puller->init && timeline->state == BOOT_READY &&
        has_given_up_on_an_image(&situation->config))
        supervised_want(child, NULL, NULL);
    puller->init = timeline->pid;

    /* It reports to the gate under its plan's name, so any new plan needs a new one. */
    bool is_due =
        situation->config.image_count > 0 && step_has_ended(timeline_step(timeline, "images"));
    child->name = "the background puller";
    if (is_due || !text_equal(child->purpose, situation->plan.text))
        supervised_want(child, is_due ? ARGV(process_self(), "pull-background") : NULL,
                        situation->plan.text);
    supervised_tend(child, NULL, wake_ms);
    if (supervised_is_down_for(child, DOWN_LIMIT_MS, wake_ms))
        warning_publish("BackgroundPullsFailing",
                        "the background puller has kept ending for two minutes, so images may be "
                        "missing; see 'journalctl -u gpuboot-serve'");
    warn_of_newer_cuda(situation);
}
