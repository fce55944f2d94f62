#include "config/merge.h"

#include "base/redact.h"
#include "base/spelling.h"
#include "base/version.h"

#define SMALL_MAP 32

void merge_clear(Merge *merge)
{
    json_index_clear(&merge->index);
    cJSON_Delete(TAKE(merge->containerd));
    script_effects_clear(&merge->effects);
}

Origin merge_origin(const Merge *merge, const YamlNode *node)
{
    Origin origin = merge->document;
    if (node)
        origin.line = node->line;
    return origin;
}

Origin merge_origin_of(const Merge *merge, const char *path)
{
    AUTO_FREE char *key = xasprintf("spec.%s", path);
    const cJSON *origin = json_member(merge->origins, key);
    if (origin)
        return origin_from_json(origin);

    *strrchr(key, '.') = '\0';
    cJSON_ArrayForEach (origin, merge->origins) {
        if (text_after(origin->string, key))
            return origin_from_json(origin);
    }
    return (Origin){0};
}

cJSON *merge_note_origin(Merge *merge, const YamlNode *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *path = xvasprintf(format, args);
    va_end(args);

    AUTO_FREE char *key = xasprintf("spec.%s", path);
    cJSON *origin = cJSON_CreateObject();
    origin_to_json(merge_origin(merge, node), origin);
    if (!merge->finished)
        return json_index_set(&merge->index, merge->origins, key, origin);
    json_set(merge->origins, key, origin);
    return origin;
}

cJSON *merge_parent(Merge *merge, const char *path)
{
    const char *dot = strrchr(path, '.');
    if (!dot)
        return merge->spec;
    AUTO_FREE char *section = xstrndup(path, (size_t)(dot - path));
    return json_ensure_object(merge->spec, section);
}

void merge_set(Merge *merge, const char *path, const YamlNode *node, cJSON *value)
{
    const char *dot = strrchr(path, '.');
    json_set(merge_parent(merge, path), dot ? dot + 1 : path, value);
    (void)merge_note_origin(merge, node, "%s", path);
}

const char *merge_kubelet_version(const Merge *merge)
{
    const Facts *facts = merge->options->facts;
    return facts && facts->kubelet_version ? facts->kubelet_version : NEWEST_KNOWN_KUBELET;
}

bool merge_may_import_conf_d(const Merge *merge)
{
    const Facts *facts = merge->options->facts;
    return !facts || !facts->containerd_version ||
           version_at_least(facts->containerd_version, "2.2");
}

bool merge_knows_kubelet(const Merge *merge)
{
    return version_part(merge_kubelet_version(merge), 1) <= version_part(NEWEST_KNOWN_KUBELET, 1);
}

void merge_refuse(Merge *merge, const YamlNode *node, const char *name, const char *wanted)
{
    AUTO_FREE char *fix = yaml_has_false_blank(yaml_text_or_empty(node))
                              ? xstrdup(YAML_FALSE_BLANK_FIX)
                              : xasprintf("write %s", wanted);
    /* Before the cut, which could part a password from the '@' that marks it. */
    AUTO_FREE char *text = redact_urls(yaml_text_or_empty(node));
    if (field_find(name) || text_equal(name, "spec"))
        json_set(merge->refused_fields, name, cJSON_CreateTrue());
    if (node->kind == YAML_KIND_SCALAR)
        merge_error(merge, node, "invalid-value", fix, "%s cannot be '%.200s'", name, text);
    else
        merge_error(merge, node, "wrong-type", fix, "%s cannot be %s", name,
                    node->kind == YAML_KIND_LIST  ? "a list"
                    : node->kind == YAML_KIND_MAP ? "a mapping"
                                                  : "empty");
}

bool merge_was_refused(const Merge *merge, const char *path)
{
    return json_member(merge->refused_fields, path);
}

bool merge_expect(Merge *merge, const YamlNode *node, YamlKind kind, const char *name)
{
    static const char *const wanted[] = {
        [YAML_KIND_SCALAR] = "one value",
        [YAML_KIND_LIST] = "a list, with \"- \" before each item",
        [YAML_KIND_MAP] = "a mapping of \"key: value\" lines, indented below it",
    };
    if (node->kind != kind && node->kind != YAML_KIND_NULL)
        merge_refuse(merge, node, name, wanted[kind]);
    return node->kind == kind;
}

char *merge_choice(Merge *merge, const YamlNode *node, const char *name, const char *choices)
{
    char *choice = yaml_text(node) ? spelling_match(choices, node->text) : NULL;
    if (!choice) {
        AUTO_FREE char *wanted = spelling_alternatives(choices);
        merge_refuse(merge, node, name, wanted);
    }
    return choice;
}

void merge_unknown_key(Merge *merge, const YamlNode *member, const char *section, const char *known,
                       const char *elsewhere)
{
    AUTO_FREE char *nearest = spelling_nearest(known, member->key);
    AUTO_FREE char *all = strlen(known) < 200 ? spelling_alternatives(known) : NULL;
    AUTO_FREE char *fix = yaml_has_false_blank(member->key) ? xstrdup(YAML_FALSE_BLANK_FIX)
                          : nearest                  ? xasprintf("did you mean '%s'?", nearest)
                          : elsewhere                ? xasprintf("move it to %s", elsewhere)
                          : all && strlen(all) < 200 ? xasprintf("use %s", all)
                                                     : xstrdup("remove it, or correct its name");
    diagnostics_add(merge->diagnostics, merge->strict ? SEVERITY_ERROR : SEVERITY_WARNING,
                    "unknown-key", merge_origin(merge, member), fix, "%s has no key '%.200s'%s",
                    section, member->key, merge->strict ? "" : ", so it has no effect");
}

static bool report_shadowed(Merge *merge, const YamlNode *member, const YamlNode *last)
{
    if (last == member)
        return false;
    diagnostics_add(merge->diagnostics, merge->strict ? SEVERITY_ERROR : SEVERITY_WARNING,
                    "duplicate-key", merge_origin(merge, member), "join the two into one",
                    "the key '%.200s' is given again on line %d, which replaces this one",
                    member->key, last->line);
    return true;
}

void merge_check_keys(Merge *merge, const YamlNode *map, const char *section, const char *known)
{
    for (const YamlNode *member = map->items; member < map->items + map->count; member++) {
        if (!spelling_is_listed(known, member->key))
            merge_unknown_key(merge, member, section, known, NULL);
        else
            (void)report_shadowed(merge, member, yaml_member(map, member->key));
    }
}

static int compare_members(const void *left, const void *right)
{
    const YamlNode *a = *(const YamlNode *const *)left, *b = *(const YamlNode *const *)right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a > b) - (a < b);
}

static const YamlNode *last_with_key(Merge *merge, const YamlNode *map, const char *key)
{
    if (map->count <= SMALL_MAP)
        return yaml_member(map, key);
    if (merge->sorted_map != map) {
        merge->sorted_map = map;
        merge->sorted_members = xrealloc(merge->sorted_members, map->count * sizeof(YamlNode *));
        for (size_t i = 0; i < map->count; i++)
            merge->sorted_members[i] = &map->items[i];
        qsort(merge->sorted_members, map->count, sizeof(YamlNode *), compare_members);
    }
    size_t low = 0, high = map->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(strcmp(merge->sorted_members[middle]->key, key) <= 0 ? &low : &high) = middle;
    }
    return merge->sorted_members[low];
}

bool merge_is_shadowed(Merge *merge, const YamlNode *map, const YamlNode *member)
{
    return report_shadowed(merge, member, last_with_key(merge, map, member->key));
}
