#include "generate/convert.h"

#include "config/kubelet_config.h"

static void leave_behind(const Config *config, const char *key, const char *what, const char *fix,
                         Diagnostics *diagnostics)
{
    AUTO_FREE char *path = xasprintf("spec.bootstrapScript.%s", key);
    if (json_at(config->document, path))
        diagnostics_add(diagnostics, SEVERITY_WARNING, "left-behind",
                        origin_from_json(json_member(config->origins, path)), fix,
                        "%s is left behind", what);
}

/* The converted node has nodeadm's file layout, since no script is left to edit the old one. */
static void drop_bootstrap_script(const Config *config, cJSON *spec, Diagnostics *diagnostics)
{
    const char *sandbox_fix = "set the sandbox image in containerd.config";
    cJSON_DeleteItemFromObjectCaseSensitive(spec, "bootstrapScript");
    if (!config->bootstrap_script.use_max_pods && !config->kubelet.max_pods)
        cJSON_AddNumberToObject(json_ensure_object(spec, "kubelet"), "maxPods",
                                KUBELET_DEFAULT_MAX_PODS);
    if (config_kubelet_flag(config, "reserved-cpus")) {
        cJSON *settings = json_ensure_object(spec, "kubelet.config");
        json_set_string(settings, "kubeReservedCgroup", "");
        json_set_string(settings, "systemReservedCgroup", "");
    }
    leave_behind(config, "containerdConfigFile", "--containerd-config-file",
                 "put that file's settings in containerd.config", diagnostics);
    leave_behind(config, "pauseAccount", "--pause-container-account", sandbox_fix, diagnostics);
    leave_behind(config, "pauseVersion", "--pause-container-version", sandbox_fix, diagnostics);
    leave_behind(config, "pauseImage", "PAUSE_CONTAINER_IMAGE", sandbox_fix, diagnostics);
}

/* An image with nothing but defaults is written as its name. */
static void shorten_images(cJSON *images)
{
    for (int i = 0; i < cJSON_GetArraySize(images); i++) {
        cJSON *image = cJSON_GetArrayItem(images, i);
        if (text_equal(json_string(image, "policy"), "wait"))
            cJSON_DeleteItemFromObjectCaseSensitive(image, "policy");
        if (text_equal(json_string(image, "timeout"), IMAGE_DEFAULT_TIMEOUT))
            cJSON_DeleteItemFromObjectCaseSensitive(image, "timeout");
        if (cJSON_GetArraySize(image) == 1)
            cJSON_ReplaceItemInArray(images, i, cJSON_CreateString(json_string(image, "name")));
    }
}

cJSON *convert_to_gpu_node(const Config *config, Diagnostics *diagnostics)
{
    cJSON *document = cJSON_Duplicate(config->document, true);
    cJSON *spec = json_member(document, "spec");
    if (config->bootstrap_script.enabled)
        drop_bootstrap_script(config, spec, diagnostics);
    shorten_images(json_member(spec, "images"));
    fields_sort(spec, "");

    /* A GpuNode refuses the keys that the kubelet ignores, and each already has its warning. */
    cJSON *settings = json_at(spec, "kubelet.config");
    for (cJSON *member = settings ? settings->child : NULL, *next; member; member = next) {
        next = member->next;
        if (!kubelet_config_has_key(member->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(settings, member));
    }
    if (settings && !settings->child)
        cJSON_DeleteItemFromObjectCaseSensitive(json_member(spec, "kubelet"), "config");
    if (json_member(spec, "kubelet") && !json_member(spec, "kubelet")->child)
        cJSON_DeleteItemFromObjectCaseSensitive(spec, "kubelet");
    return document;
}
