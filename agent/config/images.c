#include "config/images.h"

#include "base/duration.h"
#include "config/named_list.h"
#include "config/validate.h"
#include "types/containerd_schema.h"
#include "types/image_ref.h"

static cJSON *find_or_add(Merge *merge, const YamlNode *node, const char *name)
{
    cJSON *image = named_list_entry(merge, node, "images", name, IMAGE_COUNT_LIMIT,
                                    "let the pods pull the rest");
    if (image && !json_member(image, "policy")) {
        json_set_string(image, "policy", "wait");
        json_set_string(image, "timeout", IMAGE_DEFAULT_TIMEOUT);
    }
    return image;
}

void images_read_policy(Merge *merge, const YamlNode *node, const char *owner, const char *policies,
                        cJSON *ret)
{
    const YamlNode *policy = yaml_member(node, "policy"), *timeout = yaml_member(node, "timeout");
    AUTO_FREE char *policy_name = xasprintf("%s's policy", owner);
    AUTO_FREE char *timeout_name = xasprintf("%s's timeout", owner);
    AUTO_FREE char *choice = policy ? merge_choice(merge, policy, policy_name, policies) : NULL;
    int64_t timeout_ms = 0;
    json_set_string(ret, "policy", choice);
    if (yaml_text(timeout) && duration_parse(timeout->text, &timeout_ms) && timeout_ms > 0)
        json_set_string(ret, "timeout", timeout->text);
    else if (timeout)
        merge_refuse(merge, timeout, timeout_name, "a time with its unit, such as 15m");
}

static void read_image(Merge *merge, const YamlNode *node)
{
    const YamlNode *name = node;
    if (node->kind == YAML_KIND_MAP) {
        merge_check_keys(merge, node, "an image", "name policy timeout");
        name = yaml_member(node, "name");
    }
    AUTO_JSON cJSON *given = cJSON_CreateObject();
    images_read_policy(merge, node, "an image", POLICY_NAMES, given);
    if (!yaml_text(name)) {
        merge_error(merge, node, "missing-field", "write the reference, or {name: REFERENCE}",
                    "this image has no name");
        return;
    }
    AUTO_FREE char *written = text_trim(xstrdup(name->text));
    AUTO_FREE char *reference = NULL;
    Error err = {0};
    if (image_ref_normalize(written, &reference, &err) < 0) {
        merge_error(merge, name, "invalid-image", err.fix, "%s", err.message);
        return;
    }
    cJSON *image = find_or_add(merge, node, reference);
    if (image)
        json_merge(image, given);
}

void images_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    for (size_t i = 0; i < node->count; i++)
        read_image(merge, &node->items[i]);
}

/* Gives the setting that sends the kubelet's pulls elsewhere, or keeps gpuboot from making them. */
static const char *find_rival(const Config *config)
{
    if (config->fast_image_pull)
        return "featureGates.FastImagePull, which gives the pulls to SOCI";
    if (config_kubelet_flag(config, "image-service-endpoint"))
        return "the kubelet's flag --image-service-endpoint";
    if (json_member(config->kubelet.config, "imageServiceEndpoint"))
        return "kubelet.config.imageServiceEndpoint";
    AUTO_JSON cJSON *table = containerd_parse(config->containerd_toml);
    const cJSON *plugins = json_member(table, "plugins");
    const cJSON *places[] = {json_member(plugins, CRI_IMAGES_PLUGIN),
                             json_member(json_member(plugins, CRI_OLD_PLUGIN), "containerd")};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        const char *snapshotter = json_string(places[i], "snapshotter");
        if (!text_is_empty(snapshotter) && !text_equal(snapshotter, "overlayfs"))
            return "a snapshotter in containerd.config, such as SOCI, that is not overlayfs";
        if (!json_bool(places[i], "discard_unpacked_layers", true))
            return "'discard_unpacked_layers = false', since gpuboot keeps no compressed layer";
    }
    return NULL;
}

void images_check_puller(Merge *merge, const Config *config)
{
    const char *rival = config->serves_pod_pulls ? find_rival(config) : NULL;
    if (rival)
        field_error(merge, "podPulls", "conflict", "remove one of the two",
                    "'podPulls: gpuboot' cannot stand beside %s", rival);
    else if (config->fast_image_pull && merge->options->before_launch)
        field_warning(merge, "featureGates.FastImagePull", "puller-off",
                      "remove the gate, unless SOCI is to make the pulls",
                      "FastImagePull turns gpuboot's puller off: on a node with 4 vCPUs and 7 GiB, "
                      "every image is pulled by containerd and SOCI");
}
