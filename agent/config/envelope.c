#include "config/envelope.h"

#include <sys/param.h>

#include "base/spelling.h"
#include "config/manifest.h"
#include "config/stack_text.h"

static void take_text(StackText text, EnvelopeContent *ret)
{
    ret->user_data = text.text;
    ret->origin.line = text.line;
    if (text.is_block)
        return;
    ret->origin.file_line = text.line;
    const char *line_end = strchr(text.text, '\n');
    if (line_end && line_end[1])
        ret->origin.line = 1;
}

static void note_volumes(Merge *merge, const YamlNode *mappings, const char *ebs_key,
                         const char *throughput_key)
{
    for (size_t i = 0; mappings && i < mappings->count; i++) {
        int64_t mib_s = 0;
        if (text_to_int(
                yaml_text(yaml_member(yaml_member(&mappings->items[i], ebs_key), throughput_key)),
                &mib_s))
            merge->volume_mib_s = MAX(merge->volume_mib_s, mib_s);
    }
}

static bool open_node_class(Merge *merge, const YamlNode *spec, EnvelopeContent *ret)
{
    note_volumes(merge, yaml_member(spec, "blockDeviceMappings"), "ebs", "throughput");
    ret->family = node_class_family(spec, &ret->family_line);
    ret->supplies_cluster = ret->family != AMI_FAMILY_CUSTOM;
    if (ret->family == AMI_FAMILY_BOTTLEROCKET || ret->family == AMI_FAMILY_WINDOWS) {
        merge_error(merge, &(YamlNode){.line = ret->family_line}, "not-supported",
                    "give the GPU nodes a class of their own, with the alias al2023",
                    "this EC2NodeClass is for %s, which gpuboot cannot boot",
                    ret->family == AMI_FAMILY_WINDOWS ? "Windows" : "Bottlerocket");
        return false;
    }
    const YamlNode *text = yaml_member(spec, "userData");
    if (text && text->count > 0) {
        merge_refuse(merge, text, "userData", "'userData: |', with the text indented below it");
        return false;
    }
    if (text)
        take_text((StackText){xstrdup(yaml_text_or_empty(text)),
                              text->body_line ? text->body_line : text->line, text->body_line},
                  ret);
    const YamlNode *kubelet = yaml_member(spec, "kubelet");
    if (kubelet && !manifest_charge(merge, kubelet))
        return false;
    ret->settings = ret->supplies_cluster ? node_class_settings(spec) : NULL;
    if (!kubelet)
        kubelet = yaml_member(spec, "instanceStorePolicy");
    ret->settings_line = kubelet ? kubelet->line : merge->document.line;
    return true;
}

static bool open_template(Merge *merge, const YamlNode *data, StringList *stack_names,
                          EnvelopeContent *ret)
{
    note_volumes(merge, yaml_member(data, "BlockDeviceMappings"), "Ebs", "Throughput");
    /* With no image named, a managed node group adds its own part. */
    ret->supplies_cluster = !yaml_member(data, "ImageId");
    const YamlNode *node = yaml_member(data, "UserData");
    if (!node)
        return true;
    StackText text = stack_text_read(node, stack_names);
    if (text.text)
        take_text(text, ret);
    else
        merge_error(merge, node, "unread-user-data",
                    "check the userData as a file of its own, or write it with Fn::Sub or Fn::Join",
                    "only CloudFormation can work out this UserData, so it cannot be read");
    return text.text;
}

bool envelope_open(Merge *merge, const Envelope *envelope, StringList *stack_names,
                   EnvelopeContent *ret)
{
    *ret = (EnvelopeContent){.origin = merge_origin(merge, envelope->node)};
    bool opened = envelope->is_node_class
                      ? open_node_class(merge, yaml_member(envelope->node, "spec"), ret)
                      : open_template(merge, envelope->node, stack_names, ret);
    text_default(&ret->user_data, "");
    return opened;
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

static void find_resources(const YamlNode *resources, bool side_ones, Envelopes *found)
{
    for (size_t i = 0; i < resources->count; i++) {
        const YamlNode *resource = &resources->items[i];
        const char *type = yaml_text_or_empty(yaml_member(resource, "Type"));
        if (spelling_is_listed("AWS::EC2::Instance AWS::CloudFormation::Stack", type) == side_ones)
            find_templates(resource, resource->key, found);
    }
}

/* Beside a template that has userData, one with none is for other machines. */
static void drop_empty_templates(Envelopes *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (yaml_member(found->items[i].node, "UserData"))
            found->items[kept++] = found->items[i];
    }
    if (kept > 0)
        found->count = kept;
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
        /* Beside a launch template, an instance is a bastion, and a nested stack is not read. */
        if (found.count == 0)
            find_resources(resources, true, &found);
    } else if (!kind) {
        find_templates(document, NULL, &found);
    }
    drop_empty_templates(&found);
    return found;
}

void envelope_content_clear(EnvelopeContent *content)
{
    free(content->user_data);
    cJSON_Delete(content->settings);
}
