#include "node/registry_hosts.h"

#include "base/version.h"
#include "types/containerd_schema.h"

/* Any of these makes CRI pull by itself, as CheckLocalImagePullConfigs in containerd has it. */
static bool pulls_locally(const cJSON *images, const cJSON *unpacking)
{
    const char *downloads = cJSON_IsRaw(json_member(images, "max_concurrent_downloads"))
                                ? json_member(images, "max_concurrent_downloads")->valuestring
                                : "3";
    return json_bool(images, "use_local_image_pull", false) ||
           json_bool(images, "image_pull_with_sync_fs", false) ||
           json_bool(unpacking, "discard_unpacked_layers", false) ||
           !json_bool(unpacking, "disable_snapshot_annotations", true) ||
           cJSON_GetArraySize(json_at(images, "registry.configs")) > 0 ||
           cJSON_GetArraySize(json_at(images, "registry.auths")) > 0 || !text_equal(downloads, "3");
}

/* From 2.1 other pulls go to the transfer service, which takes a list for one name (issue 12636).
 */
void registry_hosts_keep_readable(cJSON *settings, int schema, const char *containerd_version)
{
    cJSON *images = json_member(json_member(settings, "plugins"),
                                schema == 3 ? CRI_IMAGES_PLUGIN : CRI_OLD_PLUGIN);
    const char *directories = json_string(images, "registry.config_path");
    if (!version_at_least(containerd_version, "2.1") || !directories || !strchr(directories, ':') ||
        pulls_locally(images, schema == 3 ? images : json_member(images, "containerd")))
        return;
    if (text_equal(directories, REGISTRY_HOSTS_DIRECTORIES))
        json_set_string(json_member(images, "registry"), "config_path", "/etc/containerd/certs.d");
    else if (schema == 3 && !json_member(images, "use_local_image_pull"))
        json_set(images, "use_local_image_pull", cJSON_CreateTrue());
}
