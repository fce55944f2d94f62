#include "config/spec.h"

#include <ctype.h>
#include <strings.h>

#include "base/spelling.h"
#include "config/checks.h"
#include "config/images.h"
#include "config/kubelet_config.h"
#include "config/kubelet_flags.h"
#include "config/models.h"
#include "config/node_marks.h"
#include "config/pool_tags.h"
#include "config/sharing.h"
#include "format/toml.h"

static void read_section(Merge *merge, const char *path, const YamlNode *node);

static bool text_will_do(Merge *merge, const Field *field, const YamlNode *node)
{
    const char *wanted = field->wants ? field->wants(node->text) : NULL;
    if (wanted)
        merge_refuse(merge, node, field->path, wanted);
    return !wanted;
}

/* As in nodeadm, an empty value never clears an earlier one. */
static void read_text(Merge *merge, const Field *field, const YamlNode *node)
{
    if (node->kind != YAML_KIND_NULL && !merge_expect(merge, node, YAML_KIND_SCALAR, field->path))
        return;
    AUTO_FREE char *text = text_trim(xstrdup(yaml_text_or_empty(node)));
    if (!*text) {
        cJSON *origin = cJSON_CreateObject();
        origin_to_json(merge_origin(merge, node), origin);
        json_set(merge->empty_fields, field->path, origin);
        return;
    }
    YamlNode trimmed = *node;
    trimmed.text = text;
    if (text_will_do(merge, field, &trimmed))
        merge_set(merge, field->path, node, cJSON_CreateString(text));
}

static void read_bool(Merge *merge, const Field *field, const YamlNode *node)
{
    bool value = false;
    if (!yaml_bool(node, &value))
        merge_refuse(merge, node, field->path, "true or false");
    else if (value || !text_equal(field->path, "cluster.enableOutpost"))
        merge_set(merge, field->path, node, cJSON_CreateBool(value));
}

/* NULL if it is refused. */
static cJSON *int_of(Merge *merge, const Field *field, const YamlNode *node)
{
    int64_t value = 0;
    AUTO_FREE char *wanted =
        xasprintf("a whole number from %lld to %lld", (long long)field->min, (long long)field->max);
    if (yaml_int(node, &value) && value >= field->min && value <= field->max)
        return cJSON_CreateNumber((double)value);
    merge_refuse(merge, node, field->path, wanted);
    return NULL;
}

static void read_int(Merge *merge, const Field *field, const YamlNode *node)
{
    cJSON *value = int_of(merge, field, node);
    if (value)
        merge_set(merge, field->path, node, value);
}

static void read_int_list(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    cJSON *list = cJSON_CreateArray();
    for (const YamlNode *item = node->items; item < node->items + node->count; item++)
        cJSON_AddItemToArray(list, int_of(merge, field, item));
    merge_set(merge, field->path, node, list);
}

static void read_choice(Merge *merge, const Field *field, const YamlNode *node)
{
    if (text_equal(yaml_text(node), ""))
        return;
    AUTO_FREE char *choice = merge_choice(merge, node, field->path, field->choices);
    if (choice)
        merge_set(merge, field->path, node, cJSON_CreateString(choice));
}

static void read_list(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    AUTO_JSON cJSON *list = cJSON_CreateArray();
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        if (!merge_expect(merge, item, YAML_KIND_SCALAR, field->path))
            continue;
        if (field->choices && merge->node_config &&
            !spelling_is_listed(field->choices, item->text)) {
            AUTO_FREE char *choices = spelling_alternatives(field->choices);
            AUTO_FREE char *fix = xasprintf("write %s", choices);
            merge_warning(merge, item, "unknown-value", fix, "'%.200s' in %s has no effect",
                          item->text, field->path);
            continue;
        }
        AUTO_FREE char *text = field->choices
                                   ? merge_choice(merge, item, field->path, field->choices)
                                   : xstrdup(item->text);
        if (text && text_will_do(merge, field, item))
            cJSON_AddItemToArray(list, cJSON_CreateString(text));
    }
    if (list->child)
        merge_set(merge, field->path, node, TAKE(list));
}

static void read_object(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, field->path))
        return;
    AUTO_JSON cJSON *object = yaml_to_json(node);
    json_index_merge(&merge->index, json_ensure_object(merge->spec, field->path), object);
    (void)merge_note_origin(merge, node, "%s", field->path);
}

static void read_toml(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_SCALAR, field->path) || !*node->text)
        return;
    AUTO_JSON cJSON *table = NULL;
    Error err = {0};
    int line = 1;
    if (toml_parse(node->text, &table, &line, &err) < 0) {
        YamlNode place = {.line = node->body_line ? node->body_line + line - 1 : node->line};
        merge_error(merge, &place, "toml", *err.fix ? err.fix : "correct the TOML",
                    "%s is not valid TOML: %s", field->path, err.message);
        return;
    }
    merge->containerd_is_merged = merge->containerd != NULL;
    if (merge->containerd)
        json_index_merge(&merge->index, merge->containerd, table);
    else
        merge->containerd = TAKE(table);
    merge_set(merge, field->path, node, cJSON_CreateString(node->text));
}

/* The TOML of a single part stays as it was written. */
static void write_merged_toml(Merge *merge)
{
    const char *path = "containerd.config";
    AUTO_FREE char *text = merge->containerd_is_merged ? toml_format(merge->containerd) : NULL;
    if (text && strlen(text) > TOML_SIZE_LIMIT)
        diagnostics_add(merge->diagnostics, SEVERITY_ERROR, "limit", merge_origin_of(merge, path),
                        "move the settings to a file that containerd imports",
                        "%s is longer than %zu bytes once merged", path, TOML_SIZE_LIMIT);
    else if (text)
        json_set_string(merge_parent(merge, path), "config", text);
}

static bool is_name(const char *text, const char *punctuation)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr(punctuation, text[length])))
        length++;
    return length > 0 && length < 200 && !text[length] && *text != '.';
}

static void read_variables(Merge *merge, const Field *field, const YamlNode *service)
{
    for (const YamlNode *item = service->items; item < service->items + service->count; item++) {
        if (item->kind != YAML_KIND_NULL && !merge_expect(merge, item, YAML_KIND_SCALAR, item->key))
            continue;
        if (!is_name(item->key, "_") || isdigit((unsigned char)*item->key)) {
            diagnostics_add(merge->diagnostics, merge->strict ? SEVERITY_ERROR : SEVERITY_WARNING,
                            "invalid-value", merge_origin(merge, item),
                            "name it with letters, digits and underscores",
                            "systemd ignores a variable named '%.200s'", item->key);
            continue;
        }
        cJSON *services = json_ensure_object(merge->spec, field->path);
        cJSON *variables = json_index_find(&merge->index, services, service->key);
        if (!variables)
            variables = json_index_set(&merge->index, services, service->key, cJSON_CreateObject());
        (void)json_index_set(&merge->index, variables, item->key,
                             cJSON_CreateString(yaml_text_or_empty(item)));
        (void)merge_note_origin(merge, item, "%s.%s.%s", field->path, service->key, item->key);
    }
}

static void read_environment(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, field->path))
        return;
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        if (!is_name(item->key, "_-.@:"))
            merge_error(merge, item, "invalid-value", "write default, or the name of a service",
                        "'%.200s' cannot name a service", item->key);
        else if (text_ends_with(item->key, ".service"))
            merge_warning(merge, item, "unknown-value", "leave out \".service\"",
                          "the variables for '%s' reach no service", item->key);
        else if (merge_expect(merge, item, YAML_KIND_MAP, item->key))
            read_variables(merge, field, item);
    }
}

static void read_text_or_list(Merge *merge, const Field *field, const YamlNode *node)
{
    (node->kind == YAML_KIND_LIST ? read_list : read_text)(merge, field, node);
}

static void read_field(Merge *merge, const Field *field, const YamlNode *node)
{
    static void (*const readers[])(Merge *, const Field *, const YamlNode *) = {
        [FIELD_TEXT] = read_text,
        [FIELD_BOOL] = read_bool,
        [FIELD_INT] = read_int,
        [FIELD_CHOICE] = read_choice,
        [FIELD_TEXT_LIST] = read_list,
        [FIELD_INT_LIST] = read_int_list,
        [FIELD_TEXT_OR_LIST] = read_text_or_list,
        [FIELD_OBJECT] = read_object,
        [FIELD_TOML] = read_toml,
        [FIELD_ENVIRONMENT] = read_environment,
        [FIELD_KUBELET_CONFIG] = kubelet_config_read,
        [FIELD_KUBELET_NUMBER] = kubelet_config_read_number,
        [FIELD_FLAGS] = kubelet_flags_read,
        [FIELD_LABELS] = labels_read,
        [FIELD_TAINTS] = taints_read,
        [FIELD_IMAGES] = images_read,
        [FIELD_MODELS] = models_read,
        [FIELD_CHECKS] = checks_read,
        [FIELD_TAGS] = pool_tags_read,
        [FIELD_SHARED_RESOURCES] = sharing_read_resources,
    };
    /* These two mean something by being there at all. */
    if ((text_equal(field->path, "gpu") || text_equal(field->path, "bootstrapScript")) &&
        !json_member(merge->spec, field->path))
        json_set(merge->spec, field->path, cJSON_CreateObject());

    if (field->type == FIELD_SECTION)
        read_section(merge, field->path, node);
    else if (node->kind != YAML_KIND_NULL || field->type == FIELD_TEXT)
        readers[field->type](merge, field, node);
}

static bool is_allowed(const Merge *merge, const Field *field)
{
    return field->in_node_config || !merge->node_config;
}

/* Where this kind of document has a key of that name, or NULL. The caller frees it. */
static char *find_elsewhere(const Merge *merge, const char *key)
{
    for (size_t i = 0; i < config_field_count; i++) {
        const Field *field = &config_fields[i];
        if (is_allowed(merge, field) && strcasecmp(field_name(field), key) == 0)
            return xasprintf("spec.%s", field->path);
    }
    return kubelet_config_has_key(key) ? xasprintf("spec.kubelet.config.%s", key) : NULL;
}

static void report_unknown(Merge *merge, const char *path, const YamlNode *member, bool in_gpu_node)
{
    AUTO_FREE char *section = xasprintf("spec%s%s", *path ? "." : "", path);
    AUTO_FREE char *elsewhere = find_elsewhere(merge, member->key);
    if (in_gpu_node && !elsewhere) {
        merge_warning(merge, member, "unknown-key",
                      "move it to a document with apiVersion: " GPU_NODE_VERSION
                      " and kind: GpuNode",
                      "%s.%s has no effect in a NodeConfig", section, member->key);
        return;
    }
    AUTO_BUFFER Buffer known = {0};
    for (size_t i = 0; i < config_field_count; i++) {
        if (field_is_in(&config_fields[i], path) && is_allowed(merge, &config_fields[i]))
            buffer_printf(&known, "%s%s", known.size ? " " : "", field_name(&config_fields[i]));
    }
    merge_unknown_key(merge, member, section, buffer_text(&known), elsewhere);
}

static void read_section(Merge *merge, const char *path, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, *path ? path : "spec"))
        return;
    for (const YamlNode *member = node->items; member < node->items + node->count; member++) {
        AUTO_FREE char *inner = xasprintf("%s%s%s", path, *path ? "." : "", member->key);
        const Field *field = strchr(member->key, '.') ? NULL : field_find(inner);
        if (!field || !is_allowed(merge, field))
            report_unknown(merge, path, member, field != NULL);
        else if (!merge_is_shadowed(merge, node, member))
            read_field(merge, field, member);
    }
}

void spec_merge(Merge *merge, const YamlNode *spec)
{
    read_section(merge, "", spec);
    merge->sorted_map = NULL;
    free(TAKE(merge->sorted_members));
}

void spec_finish(Merge *merge)
{
    json_index_clear(&merge->index);
    merge->finished = true;
    write_merged_toml(merge);
}

void spec_merge_json(Merge *merge, const cJSON *spec, Origin origin)
{
    AUTO_YAML YamlNode node = yaml_from_json(spec, origin.line);
    merge->document = origin;
    merge->strict = merge->node_config = false;
    spec_merge(merge, &node);
}
