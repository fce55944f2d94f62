#include "generate/karpenter/changes.h"

#include "format/yaml.h"

static bool has_item(const cJSON *array, const cJSON *wanted)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (json_equal(item, wanted))
            return true;
    }
    return false;
}

static void list_items(const char *path, const char *verb, const cJSON *array, const cJSON *other,
                       StringList *ret)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        AUTO_FREE char *text = has_item(other, item) ? NULL : yaml_format_inline(item);
        if (text)
            list_printf(ret, "%s %s %s", path, verb, text);
    }
}

static void compare(const char *path, const cJSON *before, const cJSON *after, StringList *ret);

static void compare_members(const char *path, const char *joint, const cJSON *before,
                            const cJSON *after, StringList *ret)
{
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, before) {
        AUTO_FREE char *inner = xasprintf("%s%s%s", path, joint, member->string);
        compare(inner, member, json_member(after, member->string), ret);
    }
    cJSON_ArrayForEach (member, after) {
        AUTO_FREE char *inner = xasprintf("%s%s%s", path, joint, member->string);
        if (!json_member(before, member->string))
            compare(inner, NULL, member, ret);
    }
}

static void compare(const char *path, const cJSON *before, const cJSON *after, StringList *ret)
{
    if (json_equal(before, after))
        return;
    /* It is long, and may hold secrets. */
    if (text_ends_with(path, ".userData")) {
        list_printf(ret, "%s is %s", path, before ? "changed" : "added");
    } else if (cJSON_IsObject(after) && (!before || cJSON_IsObject(before))) {
        compare_members(path, ".", before, after, ret);
    } else if (cJSON_IsArray(before) && cJSON_IsArray(after)) {
        list_items(path, "loses", before, after, ret);
        list_items(path, "gains", after, before, ret);
    } else {
        AUTO_FREE char *old = before ? yaml_format_inline(before) : NULL;
        AUTO_FREE char *new = after ? yaml_format_inline(after) : NULL;
        list_printf(ret, "%s is %s%s%s", path, new ? new : "removed", old ? ", and was " : "",
                    old ? old : "");
    }
}

void changes_describe(const cJSON *before, const cJSON *after, StringList *ret)
{
    const char *kind = json_string(before ? before : after, "kind");
    const char *name = json_string(before ? before : after, "metadata.name");
    AUTO_FREE char *title =
        xasprintf("%s%s%s", kind ? kind : "The plugin's config", name ? " " : "", name ? name : "");
    if (!before)
        list_printf(ret, "%s: added", title);
    else if (!after)
        list_printf(ret, "%s: taken out of the file, since it is no object that a cluster takes",
                    title);
    else
        compare_members(title, ": ", before, after, ret);
}
