#include "config/models.h"

#include "base/file.h"
#include "config/images.h"
#include "config/named_list.h"

#define GLOB_COUNT_LIMIT 100

static char *read_text(Merge *merge, const YamlNode *node, const char *key, FieldRule *wants)
{
    AUTO_FREE char *what = xasprintf("a model's %s", key);
    return named_list_text(merge, node, what, wants);
}

static void read_globs(Merge *merge, const YamlNode *entry, const char *key, cJSON *ret)
{
    const YamlNode *node = yaml_member(entry, key);
    if (!node || node->kind == YAML_KIND_NULL)
        return;
    bool is_list = node->kind == YAML_KIND_LIST;
    if (is_list && node->count > GLOB_COUNT_LIMIT) {
        merge_error(merge, node, "limit", "write globs that each match more files",
                    "a model's %s has more than %d globs", key, GLOB_COUNT_LIMIT);
        return;
    }
    AUTO_LIST StringList globs = {0};
    for (size_t i = 0; i < (is_list ? node->count : 1); i++) {
        char *glob = read_text(merge, is_list ? &node->items[i] : node, key, wants_glob);
        if (glob)
            list_adopt(&globs, glob);
    }
    json_set(ret, key, json_from_list(&globs));
}

static void read_source(Merge *merge, const YamlNode *node, cJSON *ret)
{
    AUTO_FREE char *text = read_text(merge, node, "source", NULL);
    AUTO_MODEL_SOURCE ModelSource source = {0};
    Error err = {0};
    if (text && model_source_parse(text, &source, &err) < 0)
        merge_error(merge, node, "invalid-model", err.fix, "%s", err.message);
    AUTO_FREE char *normal = source.place ? model_source_format(&source) : NULL;
    json_set_string(ret, "source", normal);
    if (node && node->kind != YAML_KIND_NULL && !normal)
        json_set(merge->refused_fields, "models", cJSON_CreateTrue());
}

static void read_model(Merge *merge, const YamlNode *node, cJSON *ret)
{
    AUTO_FREE char *path =
        read_text(merge, yaml_member(node, "mountPath"), "mountPath", wants_mount_path);
    AUTO_FREE char *secret =
        read_text(merge, yaml_member(node, "tokenFrom"), "tokenFrom", wants_secret_name);
    read_source(merge, yaml_member(node, "source"), ret);
    read_globs(merge, node, "include", ret);
    read_globs(merge, node, "exclude", ret);
    images_read_policy(merge, node, "a model", POLICY_NAMES, ret);
    if (path)
        json_set_string(ret, "mountPath", *path == '/' ? path_tidy(path) : text_lower(path));
    json_set_string(ret, "tokenFrom", secret);
}

void models_read(Merge *merge, const Field *field, const YamlNode *node)
{
    static const NamedList kind = {
        "model", "name source include exclude policy timeout mountPath tokenFrom",
        "{name: NAME, source: SOURCE}", "put several under one prefix, and name that", read_model};
    named_list_read(merge, field, node, &kind);
}
