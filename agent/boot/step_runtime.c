/*
 * The steps that give containerd its default runtime. The DCGM tools get their GPUs from the nvidia
 * runtime, which is safe only once the toolkit is there and turns unprivileged pods down.
 */
#include "base/version.h"
#include "boot/steps.h"
#include "image/containerd/config_file.h"
#include "net/systemd.h"
#include "node/containerd.h"
#include "nvidia/toolkit.h"
#include "nvidia/toolkit_config.h"
#include "state/records.h"
#include "state/warnings.h"
#include "types/containerd_schema.h"
#include "types/paths.h"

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

/* Returns whether nvidia may be the default. A node is better off under runc than not at all. */
static bool configure_toolkit(const Boot *boot, bool nvidia)
{
    Error err = {0};
    if (!must_restrict(boot) ? toolkit_config_restore(NULL, &err) >= 0
                             : !nvidia || toolkit_config_restrict(NULL, &err) >= 0)
        return nvidia;
    warning_publish("ToolkitConfigUnusable", "%s; %s", err.message, error_remedy(&err));
    return false;
}

static int apply(Boot *boot, int64_t deadline_ms, Error *err)
{
    /* A sandbox's runtime reads the toolkit's config on every call, so that file changes first. */
    Config config = boot->config;
    boot->chose_nvidia =
        configure_toolkit(boot, is_chosen_here(boot) && can_use_nvidia(boot, deadline_ms));
    config.gpu.nvidia_default_runtime |= boot->chose_nvidia;
    return containerd_apply(&config, &boot->facts, boot->options->files_only, deadline_ms, err);
}

int step_containerd(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (!boot->options->preparing)
        return apply(boot, deadline_ms, err);
    if (boot->config.image_count == 0)
        return STEP_NOT_NEEDED;
    return containerd_start_as_it_is(&boot->facts, deadline_ms, err);
}

/* From the file itself, since the user's TOML and a script's edits have the last word there. */
static void warn_of_settings(void)
{
    AUTO_JSON cJSON *settings = containerd_config_read(CONTAINERD_CONFIG_PATH);
    if (containerd_passes_cdi_annotations(settings))
        warning_publish("GpuByAnnotation",
                        "containerd's pod_annotations for the nvidia runtime match cdi.k8s.io/, so "
                        "any pod can take a GPU by an annotation; narrow that list");
    if (!containerd_defaults_to_nvidia(settings))
        warning_publish("DcgmNeedsRuntimeClass",
                        "nvidia is not the default runtime, so dcgm-exporter and EKS's dcgm-server "
                        "see no GPU; give them runtimeClassName: nvidia, or use a toolkit "
                        "of " FIRST_SAFE_TOOLKIT " or later and leave default_runtime_name alone");
}

static void warn_of_earlier_pods(void)
{
    UnitState kubelet;
    Error ignored = {0};
    if (systemd_unit_state("kubelet.service", &kubelet, &ignored) == 0 && kubelet.active)
        warning_publish(
            "DcgmMayNeedRestart",
            "the container toolkit has come after the kubelet started, and earlier pods "
            "stay under runc; delete a DCGM pod that sees no GPU");
}

int step_runtime(Boot *boot, int64_t deadline_ms, Error *err)
{
    if (!is_chosen_here(boot) ||
        boot->options->omitted_steps & (STEP_BIT(STEP_CONTAINERD) | STEP_BIT(STEP_TOOLKIT)))
        return STEP_NOT_NEEDED;
    bool switches = !boot->chose_nvidia && can_use_nvidia(boot, deadline_ms);
    if (switches && apply(boot, deadline_ms, err) < 0)
        return error_code(err);
    if (switches && boot->chose_nvidia)
        warn_of_earlier_pods();
    warn_of_settings();
    return switches ? 0 : STEP_NOT_NEEDED;
}
