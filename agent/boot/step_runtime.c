/*
 * The steps that give containerd its default runtime. The DCGM tools get their GPUs from the nvidia
 * runtime, which is safe only once the toolkit is there and turns unprivileged pods down.
 */
#include "base/file.h"
#include "base/log.h"
#include "base/toml.h"
#include "base/version.h"
#include "boot/steps.h"
#include "gpu/toolkit.h"
#include "gpu/toolkit_config.h"
#include "model/containerd_schema.h"
#include "model/paths.h"
#include "model/state.h"
#include "model/warnings.h"
#include "node/containerd.h"

/* Older ones give an unprivileged pod other devices, and some a hook that it can take over. */
#define FIRST_SAFE_TOOLKIT "1.18.0"

static bool is_chosen_here(const Boot *boot)
{
    return boot->config.gpu.chooses_runtime && boot->facts.gpu_count > 0;
}

/* NVIDIA's plugin passes GPUs by the variable, so under it any pod must be able to ask. */
static bool must_restrict(const Boot *boot)
{
    return is_chosen_here(boot) && !state_is_marked(STATE_YIELDED, boot->facts.instance_id);
}

static bool can_use_nvidia(const Boot *boot, int64_t deadline_ms)
{
    AUTO_FREE char *version = toolkit_settled_version(&boot->config.gpu, deadline_ms);
    return version && (version_at_least(version, FIRST_SAFE_TOOLKIT) || !must_restrict(boot));
}

/* A sandbox's runtime reads the toolkit's config on every call, so that file changes first. */
static int apply(Boot *boot, bool nvidia, int64_t deadline_ms, Error *err)
{
    Config config = boot->config;
    config.gpu.nvidia_default_runtime |= nvidia;
    boot->chose_nvidia = nvidia;
    if (must_restrict(boot) ? nvidia && toolkit_config_restrict(NULL, err) < 0
                            : toolkit_config_restore(NULL, err) < 0)
        return error_code(err);
    return containerd_apply(&config, &boot->facts, boot->options->files_only, deadline_ms, err);
}

int step_containerd(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (!boot->options->preparing)
        return apply(boot, is_chosen_here(boot) && can_use_nvidia(boot, deadline_ms), deadline_ms,
                     err);
    if (boot->config.image_count == 0)
        return STEP_NOT_NEEDED;
    return containerd_start_as_it_is(&boot->facts, deadline_ms, err);
}

static void warn_of_annotations(void)
{
    AUTO_FREE char *text = file_read_text(CONTAINERD_CONFIG_PATH);
    if (containerd_passes_cdi_annotations(text))
        warning_publish("GpuByAnnotation",
                        "containerd's pod_annotations for the nvidia runtime match cdi.k8s.io/, so "
                        "any pod can take a GPU by an annotation; narrow that list");
}

int step_runtime(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (!is_chosen_here(boot) ||
        boot->options->omitted_steps & (STEP_BIT(STEP_CONTAINERD) | STEP_BIT(STEP_TOOLKIT)))
        return STEP_NOT_NEEDED;
    warn_of_annotations();
    if (boot->chose_nvidia)
        return STEP_NOT_NEEDED;
    if (can_use_nvidia(boot, deadline_ms))
        return apply(boot, true, deadline_ms, err);
    warning_publish(
        "DcgmNeedsRuntimeClass",
        "with a container toolkit older than " FIRST_SAFE_TOOLKIT
        " runc stays the default runtime, so dcgm-exporter and EKS's dcgm-server see no "
        "GPU; give them runtimeClassName: nvidia, or set gpu.toolkit.version to "
        "\">=1.19.1\"");
    return STEP_NOT_NEEDED;
}
