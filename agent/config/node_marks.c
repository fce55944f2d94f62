#include "config/node_marks.h"

#include <ctype.h>

#include "base/spelling.h"
#include "types/taint.h"

#define EFFECTS "NoSchedule PreferNoSchedule NoExecute"
#define VALUE_RULE                                                                                 \
    "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
#define KEY_RULE                                                                                   \
    "write NAME or DOMAIN/NAME, with the domain in lower case; for the name " VALUE_RULE

/* From k8s.io/kubelet, pkg/apis/well_known_labels.go. */
#define KUBELET_LABELS                                                                             \
    "kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch beta.kubernetes.io/os "            \
    "beta.kubernetes.io/arch beta.kubernetes.io/instance-type topology.kubernetes.io/zone "        \
    "topology.kubernetes.io/region failure-domain.beta.kubernetes.io/zone "                        \
    "failure-domain.beta.kubernetes.io/region"

static bool is_segment(const char *text, size_t length, size_t limit, const char *punctuation)
{
    for (size_t i = 0; i < length; i++) {
        bool at_end = i == 0 || i == length - 1;
        if (!isalnum((unsigned char)text[i]) && (at_end || !strchr(punctuation, text[i])))
            return false;
    }
    return length > 0 && length <= limit;
}

static bool is_value(const char *text)
{
    return !*text || is_segment(text, strlen(text), 63, "-_.");
}

static bool is_key(const char *text)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return *text && is_value(text);
    for (const char *part = text; part <= slash; part += strcspn(part, "./") + 1) {
        if (!is_segment(part, strcspn(part, "./"), 253, "-"))
            return false;
    }
    for (const char *c = text; c < slash; c++) {
        if (isupper((unsigned char)*c))
            return false;
    }
    return slash - text <= 253 && slash[1] && is_value(slash + 1);
}

static bool is_restricted(const char *key)
{
    const char *slash = strchr(key, '/');
    AUTO_FREE char *domain = xasprintf(".%.*s", slash ? (int)(slash - key) : 0, key);
    return (text_ends_with(domain, ".kubernetes.io") || text_ends_with(domain, ".k8s.io")) &&
           !text_ends_with(domain, ".node.kubernetes.io") &&
           !text_ends_with(domain, ".kubelet.kubernetes.io") &&
           !spelling_is_listed(KUBELET_LABELS, key);
}

static bool has_room(Merge *merge, const cJSON *marks, const char *kind)
{
    if (cJSON_GetArraySize(marks) < NODE_MARK_LIMIT)
        return true;
    merge_error(merge, NULL, "limit", "set the rest from the cluster", "there are more than %d %s",
                NODE_MARK_LIMIT, kind);
    return false;
}

/* Takes over value, which is text or {imds: PATH}. */
static void set_label(Merge *merge, const YamlNode *node, const char *key, cJSON *value)
{
    AUTO_JSON cJSON *owned = value;
    cJSON *labels = json_ensure_object(merge->spec, "kubelet.labels");
    if (!is_key(key))
        merge_error(merge, node, "invalid-label", KEY_RULE, "'%.200s' cannot be a label's key",
                    key);
    else if (is_restricted(key))
        merge_error(merge, node, "restricted-label",
                    "use a domain of your own, or one under node.kubernetes.io/",
                    "the kubelet exits when asked to set the label %s on itself", key);
    else if (cJSON_IsString(value) && strpbrk(value->valuestring, "$`"))
        merge_error(merge, node, "invalid-label",
                    "no shell expands it here: write the value out, or give the label in a "
                    "GpuNode's kubelet.labels as {imds: PATH}, such as "
                    "{imds: placement/availability-zone-id}",
                    "the label %s cannot have the value '%.200s'", key, value->valuestring);
    else if (cJSON_IsString(value) && !is_value(value->valuestring))
        merge_error(merge, node, "invalid-label", VALUE_RULE,
                    "the label %s cannot have the value '%.200s'", key, value->valuestring);
    else if (json_member(labels, key) || has_room(merge, labels, "labels")) {
        json_set(labels, key, TAKE(owned));
        (void)merge_note_origin(merge, node, "kubelet.labels.%s", key);
    }
}

static bool is_metadata_path(const char *path)
{
    return !text_is_empty(path) && !strstr(path, "..") && !strstr(path, "credentials") &&
           is_segment(path, strlen(path), 200, "-_./:+=@,");
}

void labels_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, field->path))
        return;
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        const char *path = yaml_text(yaml_member(item, "imds"));
        if (item->kind == YAML_KIND_NULL || item->kind == YAML_KIND_SCALAR) {
            if (!merge_is_shadowed(merge, node, item))
                set_label(merge, item, item->key, cJSON_CreateString(yaml_text_or_empty(item)));
        } else if (item->count == 1 && is_metadata_path(path)) {
            cJSON *lookup = cJSON_CreateObject();
            json_set_string(lookup, "imds", path);
            set_label(merge, item, item->key, lookup);
        } else {
            merge_refuse(merge, item, item->key,
                         "text, or {imds: PATH} with a path below meta-data/ that holds no "
                         "credentials, such as placement/availability-zone-id");
        }
    }
}

void labels_read_flag(Merge *merge, const YamlNode *node, const char *text)
{
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, text, ",");
    for (size_t i = 0; i < pairs.count; i++) {
        char *equals = strchr(pairs.items[i], '=');
        if (!equals) {
            merge_error(merge, node, "invalid-label", "write KEY=VALUE, or KEY= for no value",
                        "the kubelet exits on the label '%.200s'", pairs.items[i]);
            continue;
        }
        *equals = '\0';
        set_label(merge, node, text_trim(pairs.items[i]),
                  cJSON_CreateString(text_trim(equals + 1)));
    }
}

static void resolve_label(Merge *merge, cJSON *labels, const char *key, const char *path)
{
    AUTO_FREE char *field = xasprintf("kubelet.labels.%s", key);
    Origin origin = merge_origin_of(merge, field);
    AUTO_FREE char *value = NULL;
    Error err = {0};
    if (!merge->options->imds_lookup) {
        value = xstrdup("example");
    } else if (merge->options->imds_lookup(path, &value, &err) < 0) {
        diagnostics_add(merge->diagnostics, SEVERITY_ERROR,
                        err.code == -ENOENT ? "imds-label" : "imds-unreachable", origin,
                        err.code == -ENOENT ? "correct the path; a tag needs instance tags in "
                                              "the launch template's metadata options"
                                            : err.fix,
                        "the label %s has no value: %s", key, err.message);
        return;
    }
    if (is_value(value))
        json_set_string(labels, key, value);
    else
        diagnostics_add(merge->diagnostics, SEVERITY_ERROR, "imds-label", origin,
                        "name a path whose value fits: " VALUE_RULE,
                        "what IMDS has at %s cannot be the value of the label %s", path, key);
}

void labels_resolve(Merge *merge)
{
    cJSON *labels = json_at(merge->spec, "kubelet.labels");
    AUTO_JSON cJSON *written = cJSON_Duplicate(labels, true);
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, written) {
        if (cJSON_IsObject(label))
            resolve_label(merge, labels, label->string, json_string(label, "imds"));
    }
}

static void add_taint(Merge *merge, const YamlNode *node, const char *key, const char *value,
                      const char *effect_text)
{
    AUTO_FREE char *effect = spelling_match(EFFECTS, effect_text);
    if (!is_key(key))
        merge_error(merge, node, "invalid-taint", KEY_RULE, "'%.200s' cannot be a taint's key",
                    key);
    if (!is_value(value))
        merge_error(merge, node, "invalid-taint", VALUE_RULE,
                    "the taint %.200s cannot have the value '%.200s'", key, value);
    if (!effect)
        merge_error(merge, node, "invalid-taint",
                    "write key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute",
                    "the taint %.200s cannot have the effect '%.200s'", key, effect_text);
    if (!is_key(key) || !is_value(value) || !effect)
        return;

    cJSON *kubelet = json_ensure_object(merge->spec, "kubelet");
    if (!json_member(kubelet, "taints"))
        json_set(kubelet, "taints", cJSON_CreateArray());
    cJSON *taints = json_member(kubelet, "taints");
    AUTO_TAINT Taint taint = {xstrdup(key), xstrdup(value), TAKE(effect)};
    AUTO_FREE char *text = taint_format(&taint);
    const cJSON *replaced = taints->child;
    int index = 0;
    for (; replaced && !taint_replaces(&taint, replaced->valuestring); replaced = replaced->next)
        index++;
    if (replaced)
        cJSON_ReplaceItemInArray(taints, index, cJSON_CreateString(text));
    else if (has_room(merge, taints, "taints"))
        cJSON_AddItemToArray(taints, cJSON_CreateString(text));
    else
        return;
    (void)merge_note_origin(merge, node, "kubelet.taints[%d]", index);
}

static void add_taint_text(Merge *merge, const YamlNode *node, const char *text)
{
    AUTO_FREE char *trimmed = text_trim(xstrdup(text));
    AUTO_TAINT Taint taint = {0};
    taint_parse(trimmed, &taint);
    add_taint(merge, node, taint.key, taint.value, taint.effect);
}

static const char *member_text(Merge *merge, const YamlNode *map, const char *key)
{
    const YamlNode *member = yaml_member(map, key);
    return member && merge_expect(merge, member, YAML_KIND_SCALAR, key) ? member->text : "";
}

void taints_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        if (item->kind == YAML_KIND_SCALAR) {
            add_taint_text(merge, item, item->text);
        } else if (item->kind == YAML_KIND_MAP) {
            merge_check_keys(merge, item, "a taint", "key value effect timeAdded");
            add_taint(merge, item, member_text(merge, item, "key"),
                      member_text(merge, item, "value"), member_text(merge, item, "effect"));
        } else {
            merge_refuse(merge, item, "a taint", "key=value:Effect");
        }
    }
}

void taints_read_flag(Merge *merge, const YamlNode *node, const char *text)
{
    AUTO_LIST StringList taints = {0};
    list_split(&taints, text, ",");
    for (size_t i = 0; i < taints.count; i++)
        add_taint_text(merge, node, taints.items[i]);
}
