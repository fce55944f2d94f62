#include "generate/karpenter/kubelet.h"

#include "base/spelling.h"
#include "generate/node_shape.h"

#define RESERVABLE "cpu memory ephemeral-storage pid"
#define EVICTION_SIGNALS                                                                           \
    "memory.available nodefs.available nodefs.inodesFree imagefs.available imagefs.inodesFree "    \
    "pid.available"

static void copy_members(const cJSON *from, const char *map, const char *keys, cJSON *to)
{
    const cJSON *members = json_member(from, map);
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, members) {
        if (cJSON_IsString(member) && spelling_is_listed(keys, member->string))
            json_set_string(json_ensure_object(to, map), member->string, member->valuestring);
    }
}

/* A flag replaces its field whole. link stands between each of its keys and its value. */
static void take_map_flag(const Config *config, const char *flag, char link, const char *field,
                          cJSON *settings)
{
    AUTO_LIST StringList pairs = {0};
    if (!config_kubelet_flag(config, flag))
        return;
    json_set(settings, field, cJSON_CreateObject());
    list_split(&pairs, config_kubelet_flag(config, flag), ",");
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = strchr(pairs.items[i], link);
        if (!value)
            continue;
        *value++ = '\0';
        json_set_string(json_member(settings, field), text_trim(pairs.items[i]), text_trim(value));
    }
}

static cJSON *settings_with_flags(const Config *config)
{
    cJSON *settings = config->kubelet.config ? cJSON_Duplicate(config->kubelet.config, true)
                                             : cJSON_CreateObject();
    const char *flag = config_kubelet_flag(config, "pods-per-core");
    int64_t pods_per_core = 0;
    if (flag && text_to_int(flag, &pods_per_core))
        json_set_int(settings, "podsPerCore", pods_per_core);
    take_map_flag(config, "kube-reserved", '=', "kubeReserved", settings);
    take_map_flag(config, "system-reserved", '=', "systemReserved", settings);
    take_map_flag(config, "eviction-hard", '<', "evictionHard", settings);
    return settings;
}

void karpenter_kubelet_fill(const Draft *draft, const char *path)
{
    const Recipe *recipe = draft->recipe;
    AUTO_JSON cJSON *settings = settings_with_flags(&recipe->config);
    AUTO_JSON cJSON *kubelet = cJSON_CreateObject();
    int64_t max_pods = shape_max_pods(recipe);
    if (max_pods)
        json_set_int(kubelet, "maxPods", max_pods);
    if (json_int(settings, "podsPerCore", 0) > 0)
        json_set_int(kubelet, "podsPerCore", json_int(settings, "podsPerCore", 0));
    if (cJSON_GetArraySize(json_member(settings, "clusterDNS")) > 0)
        json_set(kubelet, "clusterDNS", cJSON_Duplicate(json_member(settings, "clusterDNS"), true));
    copy_members(settings, "kubeReserved", RESERVABLE, kubelet);
    copy_members(settings, "systemReserved", RESERVABLE, kubelet);
    copy_members(settings, "evictionHard", EVICTION_SIGNALS, kubelet);

    const cJSON *setting = NULL;
    cJSON_ArrayForEach (setting, kubelet)
        draft_fill(draft, path, setting->string, setting);
}
