#include "config/plugin_config.h"

#include "base/spelling.h"
#include "config/sharing.h"
#include "config/spec.h"

#define CHOICE_LABEL "nvidia.com/device-plugin.config"
/* The keys of NVIDIA/k8s-device-plugin 0.20.0, from api/config/v1. */
#define SHARING_KEYS "resources renameByDefault failRequestsGreaterThanOne"
#define FLAG_KEYS                                                                                  \
    "migStrategy failOnInitError mpsRoot nvidiaDriverRoot nvidiaDevRoot gdrcopyEnabled "           \
    "gdsEnabled mofedEnabled useNodeFeatureAPI deviceDiscoveryStrategy plugin gfd"
#define PLUGIN_FLAG_KEYS                                                                           \
    "passDeviceSpecs deviceListStrategy deviceIDStrategy cdiAnnotationPrefix nvidiaCTKPath "       \
    "containerDriverRoot sharedDevicesAllocationPolicy"

bool plugin_config_is(const YamlNode *document)
{
    const char *kind = yaml_text(yaml_member(document, "kind"));
    return kind ? text_equal(kind, "ConfigMap")
                : text_equal(yaml_text(yaml_member(document, "version")), "v1") ||
                      yaml_member(document, "sharing");
}

static bool has_items(const YamlNode *node)
{
    return node && node->count > 0;
}

static void copy_member(const YamlNode *from, const char *key, cJSON *to)
{
    const YamlNode *member = yaml_member(from, key);
    if (member)
        json_set(to, key, yaml_to_json(member));
}

/* Where all have the same replicas, a later part can change them by gpu.sharing.replicas. */
static void lift_common_replicas(cJSON *entries, cJSON *sharing)
{
    int64_t common = json_int(entries->child, "replicas", 0);
    cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (json_int(entry, "replicas", 0) != common)
            return;
    }
    cJSON_ArrayForEach (entry, entries)
        cJSON_DeleteItemFromObjectCaseSensitive(entry, "replicas");
    if (common)
        json_set_int(sharing, "replicas", common);
}

static void read_resources(Merge *merge, const YamlNode *resources, cJSON *sharing)
{
    cJSON *entries = cJSON_CreateArray();
    for (const YamlNode *item = resources->items; item < resources->items + resources->count;
         item++) {
        if (item->kind != YAML_KIND_MAP || !yaml_text(yaml_member(item, "replicas"))) {
            sharing_refuse_incomplete(merge, item, "a name and replicas");
            continue;
        }
        merge_check_keys(merge, item, "a shared resource", "name replicas rename devices");
        sharing_add_entry(merge, item, entries);
        const YamlNode *devices = yaml_member(item, "devices");
        if (yaml_member(item, "rename") || (devices && !text_equal(yaml_text(devices), "all")))
            merge_warning(merge, item, "no-effect", "remove them",
                          "rename and devices have no effect, here or in NVIDIA's plugin");
    }
    lift_common_replicas(entries, sharing);
    json_set(sharing, "resources", entries);
}

static void read_sharing(Merge *merge, const YamlNode *node, cJSON *gpu)
{
    if (!node || !merge_expect(merge, node, YAML_KIND_MAP, "sharing"))
        return;
    merge_check_keys(merge, node, "sharing", "timeSlicing mps");
    for (const YamlNode *way = node->items; way < node->items + node->count; way++) {
        const YamlNode *resources = yaml_member(way, "resources");
        if (!merge_expect(merge, way, YAML_KIND_MAP, way->key))
            continue;
        merge_check_keys(merge, way, way->key, SHARING_KEYS);
        if (resources && resources->kind != YAML_KIND_NULL &&
            !merge_expect(merge, resources, YAML_KIND_LIST, "resources"))
            continue;
        if (!has_items(resources)) {
            if (way->count > 0)
                merge_warning(merge, way, "no-effect",
                              "add resources: [{name: nvidia.com/gpu, replicas: N}]",
                              "%.200s lists no resources, so nothing is shared", way->key);
            continue;
        }
        if (json_member(gpu, "sharing"))
            merge_error(merge, way, "conflict", "keep one of the two",
                        "timeSlicing and mps cannot both be set");
        cJSON *sharing = json_ensure_object(gpu, "sharing");
        json_set_string(sharing, "mode", text_equal(way->key, "mps") ? "mps" : "time-slicing");
        copy_member(way, "renameByDefault", sharing);
        copy_member(way, "failRequestsGreaterThanOne", sharing);
        read_resources(merge, resources, sharing);
    }
}

/* Only warnings, since NVIDIA's plugin drops such a key, and a later version may have it. */
static void check_flags(Merge *merge, const YamlNode *map, const char *section, const char *known)
{
    merge->strict = false;
    for (size_t i = 0; map && map->kind == YAML_KIND_MAP && i < map->count; i++) {
        const char *key = map->items[i].key;
        const char *home = spelling_is_listed(SHARING_KEYS, key)
                               ? "sharing.timeSlicing or sharing.mps"
                           : spelling_is_listed(FLAG_KEYS, key)        ? "flags"
                           : spelling_is_listed(PLUGIN_FLAG_KEYS, key) ? "flags.plugin"
                                                                       : NULL;
        if (!spelling_is_listed(known, key))
            merge_unknown_key(merge, &map->items[i], section, known, home);
    }
}

static void merge_bare(Merge *merge, const YamlNode *config)
{
    if (!merge_expect(merge, config, YAML_KIND_MAP, "the device plugin's config"))
        return;
    merge->strict = true;
    merge_check_keys(merge, config, "the device plugin's config",
                     "version flags resources sharing imex");
    AUTO_JSON cJSON *spec = cJSON_CreateObject();
    cJSON *gpu = json_ensure_object(spec, "gpu");
    const YamlNode *sharing = yaml_member(config, "sharing");
    read_sharing(merge, sharing, gpu);

    const YamlNode *flags = yaml_member(config, "flags");
    const char *strategy = yaml_text(yaml_member(flags, "migStrategy"));
    if (strategy && !text_equal(strategy, "none"))
        json_set_string(json_ensure_object(gpu, "mig"), "strategy", strategy);
    const YamlNode *plugin = yaml_member(flags, "plugin");
    check_flags(merge, flags, "flags", FLAG_KEYS);
    check_flags(merge, plugin, "flags.plugin", PLUGIN_FLAG_KEYS);
    const YamlNode *channels = yaml_member(yaml_member(config, "imex"), "channelIDs");
    if (text_equal(yaml_text(yaml_member(plugin, "sharedDevicesAllocationPolicy")), "packed"))
        merge_warning(merge, plugin, "no-effect", "use gpu.devicePlugin: external to keep it",
                      "the built-in plugin spreads replicas, so the policy packed has no effect");
    if (has_items(channels))
        merge_warning(merge, channels, "no-effect", "use gpu.devicePlugin: external to keep them",
                      "the built-in plugin gives pods no IMEX channels");
    const YamlNode *names = yaml_member(config, "resources");
    if (has_items(yaml_member(names, "gpus")) || has_items(yaml_member(names, "mig")))
        merge_warning(merge, names, "no-effect", "remove them",
                      "these names of resources have no effect, here or in NVIDIA's plugin");
    spec_merge_json(merge, spec, merge_origin(merge, sharing ? sharing : config));
}

static const YamlNode *pick_entry(const Merge *merge, const YamlNode *data, bool last_chance)
{
    const cJSON *label = json_member(json_at(merge->spec, "kubelet.labels"), CHOICE_LABEL);
    if (cJSON_IsString(label))
        return yaml_member(data, label->valuestring);
    if (data->count == 1)
        return data->items;
    return last_chance ? yaml_member(data, "default") : NULL;
}

bool plugin_config_merge(Merge *merge, const YamlNode *document, bool last_chance)
{
    if (!yaml_member(document, "kind")) {
        merge_bare(merge, document);
        return true;
    }
    const YamlNode *data = yaml_member(document, "data");
    const YamlNode *entry =
        data && data->kind == YAML_KIND_MAP ? pick_entry(merge, data, last_chance) : NULL;
    if (!entry || !yaml_text(entry)) {
        if (last_chance)
            merge_error(merge, data ? data : document, "plugin-config",
                        "keep one entry under data, or name one by the node label " CHOICE_LABEL,
                        "it is not clear which entry of this ConfigMap is for this node");
        return last_chance;
    }
    AUTO_YAML YamlNode inner = {0};
    YamlNode fault = {0};
    Error err = {0};
    if (yaml_read(entry->text, entry->body_line ? entry->body_line : entry->line, &merge->usage,
                  &inner, &fault.line, &err) < 0)
        merge_error(merge, &fault, "yaml", err.fix, "%s", err.message);
    for (size_t i = 0; i < inner.count; i++)
        merge_bare(merge, &inner.items[i]);
    return true;
}
