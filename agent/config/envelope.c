#include "config/envelope.h"

#include "base/spelling.h"

static void take_text(const YamlNode *node, Envelope *ret)
{
    ret->user_data = yaml_text(node);
    if (node)
        ret->line = node->body_line ? node->body_line : node->line;
}

static void open_node_class(const YamlNode *spec, Envelope *ret)
{
    take_text(yaml_member(spec, "userData"), ret);
    ret->supplies_cluster = !text_equal(yaml_text(yaml_member(spec, "amiFamily")), "Custom");
    if (!ret->supplies_cluster)
        return;

    const YamlNode *kubelet = yaml_member(spec, "kubelet");
    ret->spec = cJSON_CreateObject();
    ret->spec_line = kubelet ? kubelet->line : ret->line;
    if (kubelet)
        json_set(json_ensure_object(ret->spec, "kubelet"), "config", yaml_to_json(kubelet));
    json_set_string(json_ensure_object(ret->spec, "instance.localStorage"), "strategy",
                    yaml_text(yaml_member(spec, "instanceStorePolicy")));
}

/* The mapping with the key UserData. The API, the CLI and CloudFormation each nest it their way. */
static const YamlNode *find_template_data(const YamlNode *node)
{
    if (text_equal(node->key, "LaunchTemplateData") || yaml_member(node, "UserData"))
        return node;
    for (size_t i = 0; i < node->count; i++) {
        const YamlNode *found = find_template_data(&node->items[i]);
        if (found)
            return found;
    }
    return NULL;
}

static void open_template(const YamlNode *data, Envelope *ret)
{
    const YamlNode *node = yaml_member(data, "UserData");
    while (node) {
        ret->templated |= text_equal(node->tag, "!Sub") || text_equal(node->key, "Fn::Sub");
        if (node->count == 0)
            break;
        bool is_function = node->kind == YAML_KIND_MAP &&
                           spelling_is_listed("Fn::Base64 Fn::Sub Value", node->items[0].key);
        node = is_function || ret->templated ? &node->items[0] : NULL;
    }
    take_text(node, ret);
    ret->computed = yaml_member(data, "UserData") &&
                    (!node || node->count > 0 || text_equal(node->tag, "!Ref"));
    /* With no image named, a managed node group adds its own part. */
    ret->supplies_cluster = !yaml_member(data, "ImageId");
}

bool envelope_open(const YamlNode *document, Envelope *ret)
{
    const char *kind = yaml_text(yaml_member(document, "kind"));
    if (text_equal(kind, "EC2NodeClass")) {
        open_node_class(yaml_member(document, "spec"), ret);
        return true;
    }
    const YamlNode *data = kind ? NULL : find_template_data(document);
    if (data)
        open_template(data, ret);
    return data != NULL;
}

bool envelope_is_companion(const YamlNode *document)
{
    const char *version = yaml_text(yaml_member(document, "apiVersion"));
    return version && text_after(version, "karpenter.sh/");
}

void envelope_clear(Envelope *envelope)
{
    cJSON_Delete(envelope->spec);
}
