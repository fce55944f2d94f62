#include "config/plugin_config.h"

#include "config/spec.h"

#define CHOICE_LABEL "nvidia.com/device-plugin.config"

bool plugin_config_is(const YamlNode *document)
{
    const char *kind = yaml_text(yaml_member(document, "kind"));
    return kind ? text_equal(kind, "ConfigMap")
                : text_equal(yaml_text(yaml_member(document, "version")), "v1") ||
                      yaml_member(document, "sharing");
}

static void copy_member(const YamlNode *from, const char *key, cJSON *to)
{
    const YamlNode *member = yaml_member(from, key);
    if (member)
        json_set(to, key, yaml_to_json(member));
}

static void read_resources(Merge *merge, const YamlNode *resources, cJSON *sharing)
{
    const YamlNode *first = NULL;
    for (const YamlNode *item = resources->items; item < resources->items + resources->count;
         item++) {
        if (!merge_expect(merge, item, YAML_KIND_MAP, "a shared resource"))
            continue;
        merge_check_keys(merge, item, "a shared resource", "name replicas rename devices");
        const YamlNode *replicas = yaml_member(item, "replicas");
        const char *name = yaml_text(yaml_member(item, "name"));
        if (!yaml_text(replicas) || !name)
            merge_error(merge, item, "missing-field", "write {name: nvidia.com/gpu, replicas: N}",
                        "a shared resource needs a name and replicas");
        else if (first && !text_equal(first->text, replicas->text))
            merge_error(merge, replicas, "not-supported", "give all resources the same replicas",
                        "gpuboot shares every GPU of a node alike, but this has %s replicas and "
                        "another resource %s",
                        replicas->text, first->text);
        else
            first = replicas;
        if (yaml_member(item, "rename") || yaml_member(item, "devices"))
            merge_warning(merge, item, "no-effect", "remove them",
                          "rename and devices have no effect, here or in NVIDIA's plugin");
    }
    if (first)
        json_set(sharing, "replicas", yaml_to_json(first));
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
        merge_check_keys(merge, way, way->key,
                         "resources renameByDefault failRequestsGreaterThanOne");
        if (!resources || !merge_expect(merge, resources, YAML_KIND_LIST, "resources") ||
            resources->count == 0)
            continue;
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
    const YamlNode *channels = yaml_member(yaml_member(config, "imex"), "channelIDs");
    if (text_equal(yaml_text(yaml_member(plugin, "sharedDevicesAllocationPolicy")), "packed"))
        merge_warning(merge, plugin, "no-effect", "use gpu.devicePlugin: external to keep it",
                      "the built-in plugin spreads replicas, so the policy packed has no effect");
    if (channels && channels->count > 0)
        merge_warning(merge, channels, "no-effect", "use gpu.devicePlugin: external to keep them",
                      "the built-in plugin gives pods no IMEX channels");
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
