#include "types/containerd_schema.h"

#include <fnmatch.h>

#include "format/toml.h"

static bool can_match_cdi(const char *pattern)
{
    /* containerd matches as for paths: a star stops at a slash. */
    AUTO_FREE char *prefix = xstrndup(pattern, strcspn(pattern, "/"));
    return strchr(pattern, '/') && fnmatch(prefix, "cdi.k8s.io", 0) == 0;
}

static const struct {
    const char *old_path;
    const char *plugin;
    const char *table; /* NULL for the plugin's own */
    const char *key;
} moves[] = {
    {"containerd", CRI_RUNTIME_PLUGIN, NULL, "containerd"},
    {"containerd.snapshotter", CRI_IMAGES_PLUGIN, NULL, "snapshotter"},
    {"containerd.discard_unpacked_layers", CRI_IMAGES_PLUGIN, NULL, "discard_unpacked_layers"},
    {"registry", CRI_IMAGES_PLUGIN, NULL, "registry"},
    {"sandbox_image", CRI_IMAGES_PLUGIN, "pinned_images", "sandbox"},
};

static cJSON *move_old_settings(const cJSON *old)
{
    cJSON *plugins = cJSON_CreateObject();
    for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
        const cJSON *value = json_at(old, moves[i].old_path);
        if (!value)
            continue;
        cJSON *plugin = json_member(plugins, moves[i].plugin);
        if (!plugin)
            plugin = cJSON_AddObjectToObject(plugins, moves[i].plugin);
        json_set(moves[i].table ? json_ensure_object(plugin, moves[i].table) : plugin, moves[i].key,
                 cJSON_Duplicate(value, true));
    }
    return plugins;
}

cJSON *containerd_parse(const char *toml)
{
    cJSON *settings = NULL;
    Error reported_elsewhere = {0};
    if (toml_parse(toml ? toml : "", &settings, NULL, &reported_elsewhere) < 0)
        return cJSON_CreateObject();
    return settings;
}

void containerd_migrate(cJSON *settings)
{
    const cJSON *given = json_member(settings, "plugins");
    cJSON *plugins = move_old_settings(json_member(given, CRI_OLD_PLUGIN));
    if (cJSON_IsObject(given))
        json_merge(plugins, given);
    json_set(settings, "plugins", plugins);
}

static const cJSON *runtimes_of(const cJSON *settings)
{
    return json_member(json_member(json_member(settings, "plugins"), CRI_RUNTIME_PLUGIN),
                       "containerd");
}

bool containerd_passes_cdi_annotations(const cJSON *settings)
{
    AUTO_LIST StringList patterns = {0};
    json_strings(runtimes_of(settings), "runtimes.nvidia.pod_annotations", &patterns);
    for (size_t i = 0; i < patterns.count; i++) {
        if (can_match_cdi(patterns.items[i]))
            return true;
    }
    return false;
}

bool containerd_defaults_to_nvidia(const cJSON *settings)
{
    return text_equal(json_string(runtimes_of(settings), "default_runtime_name"), "nvidia");
}
