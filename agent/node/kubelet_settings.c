#include "node/kubelet_settings.h"

#include "base/version.h"
#include "catalog/eni_limits.h"
#include "catalog/gpu_types.h"
#include "format/template.h"
#include "node/containerd_files.h"
#include "types/paths.h"

/* Reserved memory follows this number even where the user sets another maxPods. */
static int computed_max_pods(const Config *config, const Facts *facts)
{
    EniLimits limits = {facts->network_interfaces, facts->addresses_per_interface};
    Error already_reported = {0};
    int pods = 0;
    (void)eni_limits_evaluate(limits, config->kubelet.max_pods_expression, &pods,
                              &already_reported);
    return pods;
}

void kubelet_fill_defaults(Config *config, const Facts *facts)
{
    if (!config->kubelet.max_pods)
        cJSON_AddNumberToObject(json_ensure_object(config->document, "spec.kubelet"), "maxPods",
                                config->bootstrap_script.use_max_pods
                                    ? computed_max_pods(config, facts)
                                    : KUBELET_DEFAULT_MAX_PODS);
}

/* 6% of the first CPU, 1% of the second, 0.5% of the next two and 0.25% of the rest. */
static int reserved_millicores(int cpus)
{
    int third_and_fourth = cpus > 4 ? 2 : cpus > 2 ? cpus - 2 : 0;
    return 60 + (cpus > 1 ? 10 : 0) + 5 * third_and_fourth + (cpus > 4 ? (cpus - 4) * 5 / 2 : 0);
}

static char *cluster_dns(const char *cidr)
{
    if (strchr(cidr, ':'))
        return xasprintf("%.*sa", (int)strcspn(cidr, "/"), cidr);
    const char *dot = strrchr(cidr, '.');
    return xasprintf("%.*s.10", dot ? (int)(dot - cidr) : 0, cidr);
}

cJSON *kubelet_stock_settings(void)
{
    return template_tree("templates/kubelet-defaults.yaml");
}

static void set_reservations(const Config *config, const Facts *facts, cJSON *settings)
{
    AUTO_FREE char *cpu = xasprintf("%dm", reserved_millicores(facts->cpu_count));
    AUTO_FREE char *memory = xasprintf("%lldMi", 11LL * computed_max_pods(config, facts) + 255);
    cJSON *reserved = json_ensure_object(settings, "kubeReserved");
    json_set_string(reserved, "cpu", cpu);
    json_set_string(reserved, "memory", memory);
    json_set_string(reserved, "ephemeral-storage", "1Gi");

    cJSON *eviction = json_ensure_object(settings, "evictionHard");
    json_set_string(eviction, "memory.available", "100Mi");
    json_set_string(eviction, "nodefs.available", "10%");
    json_set_string(eviction, "nodefs.inodesFree", "5%");

    /* The kubelet exits if it is given these beside a list of reserved CPUs. */
    if (config_kubelet_flag(config, "reserved-cpus") ||
        (json_member(config->kubelet.config, "reservedSystemCPUs") &&
         !json_member(config->kubelet.config, "kubeReservedCgroup")))
        return;
    json_set_string(settings, "kubeReservedCgroup", "/runtime");
    json_set_string(settings, "systemReservedCgroup", "/system");
}

static void set_by_version(const Config *config, const Facts *facts, cJSON *settings)
{
    const char *version = facts->kubelet_version;
    if (config->gpu.enabled && !version_at_least(version, "1.29"))
        cJSON_AddTrueToObject(json_ensure_object(settings, "featureGates"),
                              "DevicePluginCDIDevices");
    if (config->bootstrap_script.enabled)
        return;
    cJSON_AddNumberToObject(json_ensure_object(settings, "logging"), "verbosity", 2);
    if (version_at_least(version, "1.33"))
        cJSON_AddTrueToObject(json_ensure_object(settings, "featureGates"),
                              "DynamicResourceAllocation");
    if (version_at_least(version, "1.34")) {
        cJSON_AddTrueToObject(json_member(settings, "featureGates"),
                              "MutableCSINodeAllocatableCount");
        json_set_string(settings, "shutdownGracePeriod", "2m30s");
        json_set_string(settings, "shutdownGracePeriodCriticalPods", "30s");
    }
}

cJSON *kubelet_machine_settings(const Config *config, const Facts *facts)
{
    cJSON *settings = cJSON_CreateObject();
    AUTO_FREE char *provider = xasprintf("aws:///%s/%s", facts->zone, facts->instance_id);
    json_set_string(settings, "providerID", provider);
    json_set_string(settings, "cgroupDriver", "systemd");
    json_set_string(settings, "containerRuntimeEndpoint", "unix://" CONTAINERD_SOCKET_PATH);
    if (containerd_uses_soci(config, facts))
        json_set_string(settings, "imageServiceEndpoint", "unix://" SOCI_SOCKET_PATH);
    else if (config->serves_pod_pulls)
        json_set_string(settings, "imageServiceEndpoint", IMAGE_SERVICE_ENDPOINT);
    if (facts->cluster.cidr) {
        AUTO_FREE char *server = cluster_dns(facts->cluster.cidr);
        json_set(settings, "clusterDNS", json_from_list(&(StringList){&server, 1}));
    }
    if (config->bootstrap_script.use_max_pods)
        cJSON_AddNumberToObject(settings, "maxPods", computed_max_pods(config, facts));
    set_reservations(config, facts, settings);
    set_by_version(config, facts, settings);
    return settings;
}

cJSON *kubelet_user_settings(const Config *config)
{
    const KubeletConfig *kubelet = &config->kubelet;
    cJSON *settings =
        kubelet->config ? cJSON_Duplicate(kubelet->config, true) : cJSON_CreateObject();
    if (kubelet->max_pods)
        cJSON_AddNumberToObject(settings, "maxPods", (double)kubelet->max_pods);
    if (kubelet->has_pod_pids_limit)
        cJSON_AddNumberToObject(settings, "podPidsLimit", (double)kubelet->pod_pids_limit);
    return settings;
}

static void set_gpu_labels(const GpuConfig *gpu, const Facts *facts, cJSON *labels)
{
    const GpuType *type = gpu_type_find(facts->instance_type);
    if (gpu_has_plain_resource(gpu))
        json_set_string(labels, ACCELERATOR_LABEL, type ? type->model->accelerator : "nvidia");
    if (gpu->offerer != OFFERER_OTHER_PLUGIN)
        json_set_string(labels, "nvidia.com/gpu.deploy.device-plugin", "false");
    if (!offerer_is_gpuboot(gpu->offerer))
        json_set_string(labels, "nvidia.com/gpu.present", "true");
    if (gpu->offerer == OFFERER_OTHER_PLUGIN && gpu->sharing.mode == SHARING_MPS)
        json_set_string(labels, "nvidia.com/mps.capable", "true");
}

cJSON *kubelet_labels(const Config *config, const Facts *facts)
{
    cJSON *labels = cJSON_CreateObject();
    if (facts->gpu_count > 0 && config->gpu.enabled)
        set_gpu_labels(&config->gpu, facts, labels);
    else if (facts->gpu_count > 0 && !config->bootstrap_script.enabled &&
             version_at_least(facts->kubelet_version, "1.35"))
        json_set_string(labels, "nvidia.com/gpu.present", "true");
    if (config->kubelet.labels)
        json_merge(labels, config->kubelet.labels);
    return labels;
}
