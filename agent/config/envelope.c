#include "config/envelope.h"

#include "base/spelling.h"

static void take_text(const YamlNode *node, EnvelopeContent *ret)
{
    ret->user_data = xstrdup(yaml_text_or_empty(node));
    if (node)
        ret->line = node->body_line ? node->body_line : node->line;
}

static void open_node_class(const YamlNode *spec, EnvelopeContent *ret)
{
    take_text(yaml_member(spec, "userData"), ret);
    ret->family = node_class_family(spec, &ret->family_line);
    ret->supplies_cluster = ret->family != AMI_FAMILY_CUSTOM;
    if (!ret->supplies_cluster)
        return;

    const YamlNode *kubelet = yaml_member(spec, "kubelet");
    ret->settings = node_class_settings(spec);
    ret->settings_line = kubelet ? kubelet->line : ret->line;
}

static void open_template(const YamlNode *data, EnvelopeContent *ret)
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
    if (!yaml_member(data, "UserData") || (node && !node->count && !text_equal(node->tag, "!Ref")))
        take_text(node, ret);
    /* With no image named, a managed node group adds its own part. */
    ret->supplies_cluster = !yaml_member(data, "ImageId");
}

EnvelopeContent envelope_open(const Envelope *envelope)
{
    EnvelopeContent content = {.line = envelope->node->line};
    if (envelope->is_node_class)
        open_node_class(yaml_member(envelope->node, "spec"), &content);
    else
        open_template(envelope->node, &content);
    return content;
}

/* The API, the CLI and CloudFormation each nest the mapping with the key UserData their own way. */
static void find_templates(const YamlNode *node, const char *name, Envelopes *found)
{
    if (text_equal(node->key, "LaunchTemplateData") || yaml_member(node, "UserData")) {
        *ARRAY_APPEND(found->items, found->count) = (Envelope){.node = node, .name = name};
        return;
    }
    if (!name)
        name = yaml_text(yaml_member(node, "LaunchTemplateName"));
    for (size_t i = 0; i < node->count; i++)
        find_templates(&node->items[i], name, found);
}

static void find_resources(const YamlNode *resources, bool instances, Envelopes *found)
{
    for (size_t i = 0; i < resources->count; i++) {
        const YamlNode *resource = &resources->items[i];
        if (text_equal(yaml_text(yaml_member(resource, "Type")), "AWS::EC2::Instance") == instances)
            find_templates(resource, resource->key, found);
    }
}

Envelopes envelopes_find(const YamlNode *document)
{
    Envelopes found = {0};
    const char *kind = yaml_text(yaml_member(document, "kind"));
    const YamlNode *resources = yaml_member(document, "Resources");
    if (text_equal(kind, "EC2NodeClass")) {
        const char *name = yaml_text(yaml_member(yaml_member(document, "metadata"), "name"));
        *ARRAY_APPEND(found.items, found.count) = (Envelope){document, name, .is_node_class = true};
    } else if (!kind && resources) {
        find_resources(resources, false, &found);
        /* Beside a launch template, a single instance is a bastion rather than a node. */
        if (found.count == 0)
            find_resources(resources, true, &found);
    } else if (!kind) {
        find_templates(document, NULL, &found);
    }
    return found;
}

void envelope_content_clear(EnvelopeContent *content)
{
    free(content->user_data);
    cJSON_Delete(content->settings);
}
