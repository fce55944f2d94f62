#include "config/sharing.h"

#include "base/spelling.h"
#include "catalog/gpu_types.h"
#include "config/validate.h"

#define LIST_PATH "gpu.sharing.resources"
#define ENTRY_COUNT_LIMIT 100
#define NAME_LENGTH_LIMIT 63

/* What is left of the list must not be judged as well. */
static void note_refusal(Merge *merge)
{
    json_set(merge->refused_fields, LIST_PATH, cJSON_CreateTrue());
}

void sharing_refuse_incomplete(Merge *merge, const YamlNode *item, const char *needed)
{
    merge_error(merge, item, "missing-field", "write {name: nvidia.com/gpu, replicas: N}",
                "a shared resource needs %s", needed);
    note_refusal(merge);
}

/* As in NVIDIA's plugin the prefix may be left out. NULL if no resource can be called so. */
static char *full_name(const char *written)
{
    AUTO_FREE char *text = text_lower(text_trim(xstrdup(written)));
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = '.';
    const char *kind = text_after(text, GPU_RESOURCE_PREFIX);
    kind = kind ? kind : text;
    bool is_valid = *kind && !kind[strspn(kind, "abcdefghijklmnopqrstuvwxyz0123456789.-")] &&
                    strspn(kind, ".-") == 0 && !strchr(".-", kind[strlen(kind) - 1]) &&
                    !strstr(kind, "..") && !strstr(kind, ".-") && !strstr(kind, "-.") &&
                    strlen(GPU_RESOURCE_PREFIX) + strlen(kind) <= NAME_LENGTH_LIMIT;
    return is_valid ? xasprintf(GPU_RESOURCE_PREFIX "%s", kind) : NULL;
}

static const cJSON *find_entry(const cJSON *entries, const char *name)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (text_equal(json_string(entry, "name"), name))
            break;
    }
    return entry;
}

static bool read_replicas(Merge *merge, const YamlNode *node, const char *name, int64_t *ret)
{
    if (!node || node->kind == YAML_KIND_NULL ||
        (yaml_int(node, ret) && *ret >= 1 && *ret <= REPLICAS_LIMIT))
        return true;
    AUTO_FREE char *subject = xasprintf("the replicas of %s", name);
    AUTO_FREE char *wanted = xasprintf("a whole number from 1 to %d", REPLICAS_LIMIT);
    merge_refuse(merge, node, subject, wanted);
    return false;
}

static bool add_entry(Merge *merge, const YamlNode *item, const YamlNode *written, cJSON *entries)
{
    AUTO_FREE char *name = full_name(yaml_text_or_empty(written));
    int64_t replicas = 0;
    if (!name) {
        merge_refuse(merge, written, "a shared resource's name",
                     "nvidia.com/gpu, or a MIG resource such as nvidia.com/mig-1g.5gb");
        return false;
    }
    if (!read_replicas(merge, yaml_member(item, "replicas"), name, &replicas))
        return false;

    const cJSON *earlier = find_entry(entries, name);
    if (earlier && json_int(earlier, "replicas", 0) == replicas)
        return true;
    if (earlier) {
        merge_error(merge, item, "conflict", "keep one entry for it",
                    "%s is listed twice, with different replicas", name);
        return false;
    }
    if (cJSON_GetArraySize(entries) == ENTRY_COUNT_LIMIT) {
        if (!merge_was_refused(merge, LIST_PATH))
            merge_error(merge, item, "limit", "list only those that the node has",
                        "more than %d shared resources are listed", ENTRY_COUNT_LIMIT);
        return false;
    }
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "name", name);
    if (replicas)
        json_set_int(entry, "replicas", replicas);
    cJSON_AddItemToArray(entries, entry);
    return true;
}

void sharing_add_entry(Merge *merge, const YamlNode *item, cJSON *entries)
{
    const YamlNode *name = item->kind == YAML_KIND_MAP ? yaml_member(item, "name") : item;
    if (!name)
        sharing_refuse_incomplete(merge, item, "a name");
    else if (!add_entry(merge, item, name, entries))
        note_refusal(merge);
}

void sharing_read_resources(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    AUTO_JSON cJSON *entries = cJSON_CreateArray();
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        if (item->kind == YAML_KIND_MAP)
            merge_check_keys(merge, item, "a shared resource", "name replicas");
        sharing_add_entry(merge, item, entries);
    }
    if (entries->child)
        merge_set(merge, field->path, node, TAKE(entries));
}

/* Under mixed with no profile, the node has whatever MIG devices another program has laid out. */
static bool may_have_any_mig(const Merge *merge, const GpuConfig *gpu)
{
    const Facts *facts = merge->options->facts;
    const GpuType *type = facts ? gpu_type_find(facts->instance_type) : NULL;
    return gpu->mig.mixed && gpu->mig.profiles.count == 0 && gpu->sharing.mode != SHARING_MPS &&
           (!type || type->model->mig_capable);
}

static void report_lacking(Merge *merge, const char *name, const StringList *kinds)
{
    AUTO_FREE char *joined = list_join(kinds, " " GPU_RESOURCE_PREFIX);
    AUTO_FREE char *names = xasprintf(GPU_RESOURCE_PREFIX "%s", joined);
    AUTO_FREE char *choices = spelling_alternatives(names);
    AUTO_FREE char *fix = xasprintf("remove it, or name one that the node has: %s", choices);
    field_warning(merge, LIST_PATH, "no-effect", fix,
                  "the replicas of %s have no effect, since the node has no such resource", name);
}

void sharing_settle(Merge *merge, const GpuConfig *gpu)
{
    if (!json_at(merge->spec, LIST_PATH) || merge_was_refused(merge, LIST_PATH) ||
        merge_was_refused(merge, "gpu.mig.profile") || merge_was_refused(merge, "gpu.mig.strategy"))
        return;
    AUTO_LIST StringList kinds = {0};
    gpu_device_kinds(gpu, &kinds);

    size_t listed = 0;
    bool says_more = false;
    const cJSON *entries = json_at(merge->spec, LIST_PATH), *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_string(entry, "name"),
                   *kind = text_after(name, GPU_RESOURCE_PREFIX);
        says_more |= json_member(entry, "replicas") != NULL;
        if (list_contains(&kinds, kind))
            listed++;
        else if (text_after(kind, "mig-") && may_have_any_mig(merge, gpu))
            says_more = true;
        else
            report_lacking(merge, name, &kinds);
    }
    if (says_more || listed < kinds.count)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(json_at(merge->spec, "gpu.sharing"), "resources");
    cJSON_DeleteItemFromObjectCaseSensitive(merge->origins, "spec." LIST_PATH);
}
