#include "config/manifest.h"

#include <strings.h>

#include "base/spelling.h"

static const char *member_text(const YamlNode *document, const char *key)
{
    return yaml_text_or_empty(yaml_member(document, key));
}

static size_t count_values(const YamlNode *node)
{
    size_t count = 1;
    for (size_t i = 0; i < node->count; i++)
        count += count_values(&node->items[i]);
    return count;
}

bool manifest_charge(Merge *merge, const YamlNode *node)
{
    merge->usage.values += count_values(node);
    if (merge->usage.values > YAML_VALUE_LIMIT)
        merge_error(merge, node, "limit", "keep to the settings that the node needs",
                    "the node's settings have more values than the limit of %d", YAML_VALUE_LIMIT);
    return merge->usage.values <= YAML_VALUE_LIMIT;
}

const YamlNode *manifest_list_items(const YamlNode *document)
{
    const YamlNode *items = yaml_member(document, "items");
    bool is_list =
        spelling_is_listed("List EC2NodeClassList NodePoolList", member_text(document, "kind"));
    return is_list && items && items->kind == YAML_KIND_LIST ? items : NULL;
}

/* Moves the document, or else its items, to the end of opened. */
static void open_list(YamlNode *document, YamlNode *opened)
{
    const YamlNode *items = manifest_list_items(document);
    if (items) {
        for (size_t i = 0; i < items->count; i++)
            open_list(&items->items[i], opened);
        return;
    }
    *ARRAY_APPEND(opened->items, opened->count) = *document;
    *document = (YamlNode){0};
}

void manifest_open_lists(YamlNode *documents)
{
    YamlNode opened = {.kind = YAML_KIND_LIST};
    for (size_t i = 0; i < documents->count; i++)
        open_list(&documents->items[i], &opened);
    yaml_clear(documents);
    *documents = opened;
}

bool manifest_may_be(const char *text)
{
    return strstr(text, "EC2NodeClass") || strstr(text, "NodePool");
}

void manifest_put_classes_first(YamlNode *documents)
{
    size_t placed = 0;
    for (size_t i = 0; i < documents->count; i++) {
        YamlNode document = documents->items[i];
        if (!text_equal(member_text(&document, "kind"), "EC2NodeClass"))
            continue;
        memmove(documents->items + placed + 1, documents->items + placed,
                (i - placed) * sizeof(document));
        documents->items[placed++] = document;
    }
}

bool manifest_is_karpenters(const YamlNode *document)
{
    return spelling_is_listed("EC2NodeClass NodePool", member_text(document, "kind")) ||
           text_after(member_text(document, "apiVersion"), "karpenter.sh/");
}

bool manifest_is_for_karpenter(const YamlNode *documents)
{
    for (size_t i = 0; i < documents->count; i++) {
        if (manifest_is_karpenters(&documents->items[i]))
            return true;
    }
    return false;
}

/* By the text, so that a config with a syntax error is reported rather than skipped. */
static bool holds_plugin_config(const YamlNode *config_map)
{
    const YamlNode *data = yaml_member(config_map, "data");
    for (size_t i = 0; data && i < data->count; i++) {
        const char *text = yaml_text_or_empty(&data->items[i]);
        if (strstr(text, "migStrategy") || strstr(text, "timeSlicing") ||
            (strstr(text, "sharing") && strstr(text, "mps")))
            return true;
    }
    return false;
}

bool manifest_is_bystander(const YamlNode *document)
{
    const char *kind = member_text(document, "kind");
    const char *version = member_text(document, "apiVersion");
    if (text_equal(kind, "ConfigMap"))
        return !holds_plugin_config(document);
    if (text_equal(kind, "NodePool") || text_after(version, "karpenter.sh/"))
        return true;
    AUTO_FREE char *meant = spelling_nearest("GpuNode NodeConfig EC2NodeClass", kind);
    return *kind && *version && !meant && !strcasestr(version, "gpuboot") &&
           !strcasestr(version, "node.eks.aws") &&
           (!text_after(version, "karpenter.k8s.aws/") || text_equal(kind, "AWSNodeTemplate"));
}
