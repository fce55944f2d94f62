#include "config/validate.h"

#include "base/version.h"
#include "catalog/eni_limits.h"
#include "catalog/gpu_types.h"
#include "config/snap_kubelet.h"
#include "types/containerd_schema.h"

static void check_max_pods(Merge *merge, const Config *config)
{
    const Facts *facts = merge->options->facts;
    EniLimits limits = {0};
    bool known = facts && eni_limits_find(facts->instance_type, &limits);
    int computed = 0;
    Error err = {0};
    /* Any type will do to find a mistake in the expression. */
    if (eni_limits_evaluate(known ? limits : (EniLimits){4, 15},
                            config->kubelet.max_pods_expression, &computed, &err) < 0)
        field_warning(merge, "kubelet.maxPodsExpression", "max-pods-expression", err.fix,
                      "kubelet.maxPodsExpression is ignored: %s", err.message);

    int64_t wanted = config->kubelet.max_pods ? config->kubelet.max_pods : computed;
    bool ipv6 = config->bootstrap_script.ipv6 ||
                (config->cluster.cidr && strchr(config->cluster.cidr, ':'));
    if (known && !ipv6 && merge->options->before_launch && wanted > eni_limits_max_pods(limits))
        field_warning(merge, "kubelet.maxPods", "max-pods-addresses",
                      "turn on prefix delegation in the VPC CNI, or lower maxPods",
                      "maxPods is %lld, but without prefix delegation the network interfaces of a "
                      "%s have addresses for %d pods",
                      (long long)wanted, facts->instance_type, eni_limits_max_pods(limits));
}

static void check_containerd(Merge *merge, const Config *config)
{
    const Facts *facts = merge->options->facts;
    const char *toml = config->containerd_toml;
    if (!toml || !containerd_names_new_plugins(toml))
        return;
    if (facts && facts->containerd_version && !version_at_least(facts->containerd_version, "2"))
        field_error(merge, "containerd.config", "containerd-schema",
                    "put the settings under plugins.\"" CRI_OLD_PLUGIN "\"",
                    "containerd.config is written for containerd 2, and this is %s",
                    facts->containerd_version);
    else if (strstr(toml, CRI_OLD_PLUGIN))
        field_warning(merge, "containerd.config", "containerd-schema",
                      "move them under " CRI_IMAGES_PLUGIN " or " CRI_RUNTIME_PLUGIN,
                      "containerd.config mixes two schemas, so containerd ignores the image and "
                      "runtime settings under " CRI_OLD_PLUGIN);
}

static void check_kubelet(Merge *merge, const Config *config)
{
    const cJSON *settings = config->kubelet.config;
    int64_t high = json_int(settings, "imageGCHighThresholdPercent", 85);
    int64_t low = json_int(settings, "imageGCLowThresholdPercent", 80);
    if ((low >= high || high > 100) && !config_kubelet_flag(config, "image-gc-high-threshold") &&
        !config_kubelet_flag(config, "image-gc-low-threshold"))
        field_error(merge, "kubelet.config.imageGCHighThresholdPercent", "conflict",
                    "set both, with the low one below the high one and that at most 100",
                    "the kubelet exits with imageGCLowThresholdPercent %lld and "
                    "imageGCHighThresholdPercent %lld",
                    (long long)low, (long long)high);

    const cJSON *signal = NULL;
    const cJSON *soft = json_member(settings, "evictionSoft");
    cJSON_ArrayForEach (signal, soft) {
        if (!json_member(json_member(settings, "evictionSoftGracePeriod"), signal->string) &&
            !config_kubelet_flag(config, "eviction-soft-grace-period"))
            field_error(merge, "kubelet.config.evictionSoft", "conflict",
                        "give it an entry in evictionSoftGracePeriod",
                        "the kubelet exits, since the soft threshold %s has no grace period",
                        signal->string);
    }
}

static void check_repair(Merge *merge, const Config *config)
{
    const char *fix = "set report.repair: true, so that such a node is replaced";
    if (config->report.repair || !config->gpu.enabled)
        return;
    if (!config->gpu.block_join)
        field_warning(merge, "gpu.blockJoin", "no-repair", fix,
                      "with blockJoin: false a node whose GPUs fail stays in the cluster");
    for (size_t i = 0; i < config->image_count; i++) {
        AUTO_FREE char *path = xasprintf("images[%zu]", i);
        if (config->images[i].policy == POLICY_REQUIRE)
            field_warning(merge, path, "no-repair", fix,
                          "with the policy require, a node that cannot pull %s stays in the "
                          "cluster with no GPUs",
                          config->images[i].name);
    }
}

static void check_accelerator_label(Merge *merge, const Config *config)
{
    if (config->gpu.enabled && !gpu_has_plain_resource(&config->gpu) &&
        json_member(config->kubelet.labels, ACCELERATOR_LABEL))
        field_warning(
            merge, "kubelet.labels." ACCELERATOR_LABEL, "never-ready",
            "remove the label, and select these nodes by another",
            "with the label " ACCELERATOR_LABEL " the cluster autoscaler waits for "
            "nvidia.com/gpu, which a node with DRA, mixed MIG or renameByDefault never has");
}

static void check_plugin_label(Merge *merge, const Config *config)
{
    const cJSON *label = json_member(config->kubelet.labels, "nvidia.com/gpu.present");
    if (config->gpu.enabled && offerer_is_gpuboot(config->gpu.offerer) &&
        text_equal(cJSON_GetStringValue(label), "true"))
        field_warning(merge, "kubelet.labels.nvidia.com/gpu.present", "second-plugin",
                      "remove the label, or set gpu.devicePlugin: external to keep NVIDIA's plugin",
                      "the label nvidia.com/gpu.present draws NVIDIA's device plugin to a node "
                      "whose GPUs gpuboot already offers");
}

void validate_gpu_is_named(Merge *merge, const Config *config, Origin sign)
{
    const Facts *facts = merge->options->facts;
    bool by_facts = facts && (facts->gpu_count > 0 || gpu_type_looks_nvidia(facts->instance_type));
    if (!config->gpu.enabled && (sign.source || by_facts))
        diagnostics_add(merge->diagnostics, SEVERITY_WARNING, "no-gpu-section", sign,
                        "add `gpu: {}` under spec, and keep NVIDIA's device plugin off these nodes",
                        "these seem to be GPU nodes, but spec.gpu is missing, so gpuboot will "
                        "neither check nor offer their GPUs");
}

static void check_signals(Merge *merge, const ReportConfig *report)
{
    if (!report->stack != !report->resource)
        field_error(merge, "report.cloudFormation.stack", "missing-field",
                    "write {stack: NAME, resource: LOGICAL-ID}",
                    "report.cloudFormation needs both a stack and a resource");
    if (report->hook_group && !report->hook_name)
        field_error(merge, "report.lifecycleHook.group", "missing-field", "add name",
                    "report.lifecycleHook needs the hook's name");
    const char *file = report->metrics_file;
    if (file && !text_after(file, "/var/") && !text_after(file, "/run/") &&
        !text_after(file, "/opt/"))
        field_error(merge, "report.metricsFile", "invalid-value",
                    "name a file under /var, /run or /opt",
                    "gpuboot-serve.service may not write %s", file);
    if (file && text_after(file, "/var/tmp/"))
        field_warning(merge, "report.metricsFile", "no-effect", "name a file in another directory",
                      "gpuboot-serve.service has a /var/tmp of its own, so nobody else sees %s",
                      file);
}

void validate_config(Merge *merge, const Config *config)
{
    check_max_pods(merge, config);
    check_kubelet(merge, config);
    check_containerd(merge, config);
    check_repair(merge, config);
    check_accelerator_label(merge, config);
    check_plugin_label(merge, config);
    check_signals(merge, &config->report);
    validate_pool(merge, &config->pool);
    if (snap_kubelet_is_in_ami(config->pool.ami))
        snap_kubelet_report(merge, merge_origin_of(merge, "pool.ami"), config->pool.ami, true);
    if (config->gpu.enabled)
        validate_gpu(merge, config);
}
