#include "config/models.h"

#include "base/file.h"
#include "config/images.h"

/* Each is a mount in every GPU container, and is fetched by threads of its own. */
#define MODEL_COUNT_LIMIT 32
#define GLOB_COUNT_LIMIT 100
#define MODEL_KEYS "name source include exclude policy timeout mountPath tokenFrom"

/* The trimmed text, or NULL if it is absent or has been refused. The caller frees it. */
static char *read_text(Merge *merge, const YamlNode *node, const char *key, FieldRule *wants)
{
    AUTO_FREE char *name = xasprintf("a model's %s", key);
    if (!node || !merge_expect(merge, node, YAML_KIND_SCALAR, name))
        return NULL;
    AUTO_FREE char *text = text_trim(xstrdup(node->text));
    const char *wanted = wants ? wants(text) : NULL;
    if (wanted)
        merge_refuse(merge, node, name, wanted);
    return wanted ? NULL : TAKE(text);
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

static cJSON *find_or_add(Merge *merge, const YamlNode *node, const char *name)
{
    const cJSON *models = json_member(merge->spec, "models");
    cJSON *model = NULL;
    int index = 0;
    cJSON_ArrayForEach (model, models) {
        if (text_equal(json_string(model, "name"), name))
            break;
        index++;
    }
    if (index == MODEL_COUNT_LIMIT) {
        merge_error(merge, NULL, "limit", "put several under one prefix, and name that",
                    "more than %d models are listed", MODEL_COUNT_LIMIT);
        return NULL;
    }
    if (!model) {
        model = json_append_object(merge->spec, "models");
        json_set_string(model, "name", name);
    }
    (void)merge_note_origin(merge, node, "models[%d]", index);
    return model;
}

static void read_model(Merge *merge, const YamlNode *node, StringList *names)
{
    if (node->kind != YAML_KIND_MAP || !yaml_text(yaml_member(node, "name"))) {
        merge_error(merge, node, "missing-field", "write {name: NAME, source: SOURCE}",
                    "this model has no name");
        return;
    }
    merge_check_keys(merge, node, "a model", MODEL_KEYS);
    AUTO_FREE char *name = read_text(merge, yaml_member(node, "name"), "name", wants_dns_label);
    AUTO_FREE char *path =
        read_text(merge, yaml_member(node, "mountPath"), "mountPath", wants_mount_path);
    AUTO_FREE char *secret =
        read_text(merge, yaml_member(node, "tokenFrom"), "tokenFrom", wants_secret_name);
    AUTO_JSON cJSON *given = cJSON_CreateObject();
    read_source(merge, yaml_member(node, "source"), given);
    read_globs(merge, node, "include", given);
    read_globs(merge, node, "exclude", given);
    images_read_policy(merge, node, "a model", given);
    if (path)
        json_set_string(given, "mountPath", *path == '/' ? path_tidy(path) : text_lower(path));
    json_set_string(given, "tokenFrom", secret);
    if (!name)
        return;

    if (list_contains(names, name))
        merge_error(merge, node, "conflict", "give each model a name of its own",
                    "the model %s stands twice in this list", name);
    else if (names->count <= MODEL_COUNT_LIMIT)
        list_add(names, name);
    cJSON *model = find_or_add(merge, node, name);
    if (model)
        json_merge(model, given);
}

void models_read(Merge *merge, const Field *field, const YamlNode *node)
{
    AUTO_LIST StringList names = {0};
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    for (size_t i = 0; i < node->count && names.count <= MODEL_COUNT_LIMIT; i++)
        read_model(merge, &node->items[i], &names);
}
