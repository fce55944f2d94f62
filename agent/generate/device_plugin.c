#include "generate/device_plugin.h"

#include "format/yaml.h"
#include "generate/cluster.h"
#include "generate/node_shape.h"

#define CONFIG_MAP_NAME "%s-device-plugin"

static void check_plugin(const Recipe *recipe)
{
    if (recipe->config.gpu.offerer != OFFERER_OTHER_PLUGIN)
        recipe_warning(recipe, "gpu.devicePlugin", "no-effect", "set gpu.devicePlugin: external",
                       "only a node with an external plugin gets the label that attracts NVIDIA's");
}

/* NVIDIA's plugin refuses fewer than 2 replicas, and leaves whole what is not listed. */
static void add_resource(const char *name, int replicas, cJSON *sharing)
{
    if (replicas < 2)
        return;
    cJSON *resource = json_append_object(sharing, "resources");
    json_set_string(resource, "name", name);
    json_set_int(resource, "replicas", replicas);
}

static void set_sharing(const GpuConfig *gpu, cJSON *config)
{
    cJSON *sharing = json_ensure_object(
        config, gpu->sharing.mode == SHARING_MPS ? "sharing.mps" : "sharing.timeSlicing");
    cJSON_AddBoolToObject(sharing, "renameByDefault", gpu->sharing.rename_by_default);
    cJSON_AddBoolToObject(sharing, "failRequestsGreaterThanOne",
                          gpu->sharing.fail_requests_greater_than_one);

    const cJSON *entries = sharing_entries(&gpu->sharing), *entry = NULL;
    cJSON_ArrayForEach (entry, entries)
        add_resource(json_string(entry, "name"), sharing_entry_replicas(&gpu->sharing, entry),
                     sharing);
    AUTO_LIST StringList kinds = {0};
    gpu_device_kinds(gpu, &kinds);
    for (size_t i = 0; i < kinds.count && !entries; i++) {
        AUTO_FREE char *name = xasprintf(GPU_RESOURCE_PREFIX "%s", kinds.items[i]);
        add_resource(name, gpu->sharing.replicas, sharing);
    }
}

/* With no profile in the document, shared MIG resources are those that another program lays out. */
static const char *mig_strategy(const GpuConfig *gpu)
{
    if (gpu->mig.profiles.count > 0)
        return gpu->mig.mixed ? "mixed" : "single";
    return gpu->mig.mixed && sharing_entries(&gpu->sharing) && gpu->sharing.mode != SHARING_MPS
               ? "mixed"
               : "none";
}

static char *plugin_config(const GpuConfig *gpu)
{
    AUTO_JSON cJSON *config = cJSON_CreateObject();
    json_set_string(config, "version", "v1");
    json_set_string(json_ensure_object(config, "flags"), "migStrategy", mig_strategy(gpu));
    if (gpu->sharing.mode != SHARING_NONE)
        set_sharing(gpu, config);
    return yaml_format(config);
}

static bool needs_runtime_class(const GpuConfig *gpu)
{
    return gpu->offerer == OFFERER_OTHER_PLUGIN && !gpu->nvidia_default_runtime;
}

char *device_plugin_manifests(const Recipe *recipe)
{
    check_plugin(recipe);
    AUTO_JSON cJSON *map = cJSON_CreateObject();
    AUTO_FREE char *config = plugin_config(&recipe->config.gpu);
    json_set_string(map, "apiVersion", "v1");
    json_set_string(map, "kind", "ConfigMap");
    json_set_printf(json_ensure_object(map, "metadata"), "name", CONFIG_MAP_NAME,
                    recipe->config.pool.name);
    json_set_string(json_ensure_object(map, "data"), "default", config);
    AUTO_FREE char *text = yaml_format(map);
    if (!needs_runtime_class(&recipe->config.gpu))
        return TAKE(text);
    AUTO_FREE char *runtime_class = cluster_runtime_class();
    return xasprintf("%s---\n%s", text, runtime_class);
}

static void require_label(cJSON *term, const char *key, char *value)
{
    cJSON *expression = json_append_object(term, "matchExpressions");
    json_set_string(expression, "key", key);
    json_set_string(expression, "operator", "In");
    json_set(expression, "values", json_from_list(&(StringList){&value, 1}));
}

/* The chart's own affinity would also take the nodes of other pools, and built-in ones. */
static void set_affinity(const Recipe *recipe, cJSON *values)
{
    cJSON *term = json_append_object(
        json_ensure_object(values,
                           "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"),
        "nodeSelectorTerms");
    const cJSON *labels = recipe->config.kubelet.labels;
    if (!json_member(labels, "nvidia.com/gpu.present"))
        require_label(term, "nvidia.com/gpu.present", "true");
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels) {
        if (cJSON_IsString(label) && !shape_is_karpenters_label(label->string))
            require_label(term, label->string, label->valuestring);
    }
}

static void tolerate(cJSON *values, const char *key, const char *effect)
{
    cJSON *toleration = json_append_object(values, "tolerations");
    json_set_string(toleration, "key", key);
    json_set_string(toleration, "operator", "Exists");
    json_set_string(toleration, "effect", effect);
}

char *device_plugin_values(const Recipe *recipe)
{
    check_plugin(recipe);
    AUTO_JSON cJSON *values = cJSON_CreateObject();
    cJSON *config = json_ensure_object(values, "config");
    json_set_printf(config, "name", CONFIG_MAP_NAME, recipe->config.pool.name);
    json_set_string(config, "default", "default");
    if (needs_runtime_class(&recipe->config.gpu))
        json_set_string(values, "runtimeClassName", "nvidia");
    set_affinity(recipe, values);

    /* A list replaces the chart's, which has these two. */
    tolerate(values, "CriticalAddonsOnly", NULL);
    tolerate(values, GPU_RESOURCE, NULL);
    AUTO_TAINTS TaintList taints = {0};
    shape_lasting_taints(recipe, &taints);
    for (size_t i = 0; i < taints.count; i++) {
        const Taint *taint = &taints.items[i];
        if (!text_equal(taint->key, GPU_RESOURCE))
            tolerate(values, taint->key, taint->effect);
    }
    return yaml_format(values);
}
