#include "config/named_list.h"

#define ENTRY_LIMIT 32

char *named_list_text(Merge *merge, const YamlNode *node, const char *what, FieldRule *wants)
{
    if (!node || !merge_expect(merge, node, YAML_KIND_SCALAR, what))
        return NULL;
    AUTO_FREE char *text = text_trim(xstrdup(node->text));
    const char *wanted = wants ? wants(text) : NULL;
    if (wanted)
        merge_refuse(merge, node, what, wanted);
    return wanted ? NULL : TAKE(text);
}

cJSON *named_list_entry(Merge *merge, const YamlNode *node, const char *list, const char *name,
                        int limit, const char *limit_fix)
{
    const cJSON *entries = json_member(merge->spec, list);
    cJSON *entry = NULL;
    int index = 0;
    cJSON_ArrayForEach (entry, entries) {
        if (text_equal(json_string(entry, "name"), name))
            break;
        index++;
    }
    if (index == limit) {
        merge_error(merge, NULL, "limit", limit_fix, "more than %d %s are listed", limit, list);
        return NULL;
    }
    if (!entry) {
        entry = json_append_object(merge->spec, list);
        json_set_string(entry, "name", name);
    }
    (void)merge_note_origin(merge, node, "%s[%d]", list, index);
    return entry;
}

static void read_entry(Merge *merge, const Field *field, const YamlNode *node,
                       const NamedList *kind, StringList *names)
{
    AUTO_FREE char *owner = xasprintf("a %s", kind->noun);
    AUTO_FREE char *what = xasprintf("%s's name", owner);
    if (node->kind != YAML_KIND_MAP || !yaml_text(yaml_member(node, "name"))) {
        AUTO_FREE char *fix = xasprintf("write %s", kind->example);
        merge_error(merge, node, "missing-field", fix, "this %s has no name", kind->noun);
        return;
    }
    merge_check_keys(merge, node, owner, kind->keys);
    AUTO_FREE char *name = named_list_text(merge, yaml_member(node, "name"), what, wants_dns_label);
    AUTO_JSON cJSON *given = cJSON_CreateObject();
    kind->read(merge, node, given);
    if (!name)
        return;

    if (list_contains(names, name))
        merge_error(merge, node, "conflict", "give each a name of its own",
                    "the %s %s stands twice in this list", kind->noun, name);
    else
        list_add(names, name);
    cJSON *entry = named_list_entry(merge, node, field->path, name, ENTRY_LIMIT, kind->limit_fix);
    if (entry)
        json_merge(entry, given);
}

void named_list_read(Merge *merge, const Field *field, const YamlNode *node, const NamedList *kind)
{
    AUTO_LIST StringList names = {0};
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    for (size_t i = 0; i < node->count && names.count <= ENTRY_LIMIT; i++)
        read_entry(merge, field, &node->items[i], kind, &names);
}
