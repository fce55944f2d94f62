/* The operators mean what pkg/scheduling in kubernetes-sigs/karpenter makes of them. */
#include "generate/karpenter/requirements.h"

#include "catalog/instance_labels.h"

static const char *key_of(const cJSON *requirement)
{
    static const char *const old_names[][2] = {
        {"beta.kubernetes.io/arch", "kubernetes.io/arch"},
        {"beta.kubernetes.io/os", "kubernetes.io/os"},
        {"beta.kubernetes.io/instance-type", INSTANCE_TYPE_LABEL},
    };
    const char *key = json_string(requirement, "key");
    for (size_t i = 0; i < ARRAY_SIZE(old_names); i++) {
        if (text_equal(key, old_names[i][0]))
            return old_names[i][1];
    }
    return key ? key : "";
}

static void list_values(const cJSON *requirement, StringList *ret)
{
    const cJSON *values = json_member(requirement, "values"), *value = NULL;
    cJSON_ArrayForEach (value, values)
        list_adopt(ret, cJSON_IsString(value) ? xstrdup(value->valuestring) : json_compact(value));
}

/* value is NULL for a label that the node lacks. */
static bool is_met(const cJSON *requirement, const char *value)
{
    const char *verb = json_string(requirement, "operator");
    AUTO_LIST StringList values = {0};
    list_values(requirement, &values);
    if (text_equal(verb, "In") || text_equal(verb, "NotIn"))
        return (value && list_contains(&values, value)) == text_equal(verb, "In");
    if (text_equal(verb, "Exists") || text_equal(verb, "DoesNotExist"))
        return (value != NULL) == text_equal(verb, "Exists");

    int64_t number = 0, bound = 0;
    if (!verb || !value || !text_to_int(value, &number) || values.count == 0 ||
        !text_to_int(values.items[0], &bound))
        return false;
    return number == bound ? text_ends_with(verb, "e") : (number > bound) == (*verb == 'G');
}

/* One on a label that is not known, such as the zone, bars no type. */
static bool bars(const cJSON *requirement, const cJSON *labels)
{
    const cJSON *label = json_member(labels, key_of(requirement));
    return label && !is_met(requirement, label->valuestring);
}

/* Gives the first on the key, if it is spared. */
static cJSON *remove_on_key(cJSON *spec, const char *key, bool spares_first)
{
    cJSON *requirements = json_member(spec, "requirements"), *first = NULL;
    for (cJSON *each = requirements ? requirements->child : NULL, *next; each; each = next) {
        next = each->next;
        if (text_equal(key_of(each), key) && (first || !spares_first))
            cJSON_Delete(cJSON_DetachItemViaPointer(requirements, each));
        else if (text_equal(key_of(each), key))
            first = each;
    }
    return first;
}

void requirements_remove(cJSON *spec, const char *key)
{
    (void)remove_on_key(spec, key, false);
}

void requirements_set(cJSON *spec, const char *key, const char *values)
{
    AUTO_LIST StringList list = {0};
    list_split(&list, values, " ");
    cJSON *found = remove_on_key(spec, key, true);
    if (!found) {
        found = json_append_object(spec, "requirements");
        json_set_string(found, "key", key);
    }
    json_set_string(found, "operator", "In");
    json_set(found, "values", json_from_list(&list));
    if (json_int(found, "minValues", 0) > (int64_t)list.count)
        json_set_int(found, "minValues", (int64_t)list.count);
}

/* Says whether it lets all the types pass. It then asks for no more variety than they have. */
static bool fit_to_types(cJSON *requirement, const StringList *types)
{
    AUTO_LIST StringList values = {0};
    for (size_t i = 0; i < types->count; i++) {
        AUTO_JSON cJSON *labels = instance_labels(types->items[i]);
        const char *value = cJSON_GetStringValue(json_member(labels, key_of(requirement)));
        if (bars(requirement, labels))
            return false;
        if (value && !list_contains(&values, value))
            list_add(&values, value);
    }
    if (values.count > 0 && json_int(requirement, "minValues", 0) > (int64_t)values.count)
        json_set_int(requirement, "minValues", (int64_t)values.count);
    return true;
}

void requirements_set_types(cJSON *spec, const StringList *types)
{
    AUTO_FREE char *names = list_join(types, " ");
    requirements_set(spec, INSTANCE_TYPE_LABEL, names);
    cJSON *requirements = json_member(spec, "requirements");
    for (cJSON *each = requirements->child, *next; each; each = next) {
        next = each->next;
        if (!fit_to_types(each, types))
            cJSON_Delete(cJSON_DetachItemViaPointer(requirements, each));
    }
}

static bool allow_labels(const cJSON *spec, const cJSON *labels)
{
    const cJSON *requirements = json_member(spec, "requirements"), *requirement = NULL;
    cJSON_ArrayForEach (requirement, requirements) {
        if (bars(requirement, labels))
            return false;
    }
    return true;
}

bool requirements_allow(const cJSON *spec, const char *key, const char *value)
{
    AUTO_JSON cJSON *labels = cJSON_CreateObject();
    json_set(labels, key, value ? cJSON_CreateString(value) : cJSON_CreateNull());
    return allow_labels(spec, labels);
}

bool requirements_allow_type(const cJSON *spec, const char *instance_type)
{
    AUTO_JSON cJSON *labels = instance_labels(instance_type);
    return allow_labels(spec, labels);
}

/* A label of the pool is a requirement too. */
static bool may_launch(const cJSON *template, const char *instance_type)
{
    AUTO_JSON cJSON *labels = instance_labels(instance_type);
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels) {
        const cJSON *wanted = json_member(json_at(template, "metadata.labels"), label->string);
        if (wanted && !json_equal(wanted, label))
            return false;
    }
    return allow_labels(json_member(template, "spec"), labels);
}

void requirements_find_types(const cJSON *node_pool, StringList *ret)
{
    const cJSON *template = json_at(node_pool, "spec.template");
    const cJSON *requirements = json_at(template, "spec.requirements"), *requirement = NULL;
    AUTO_LIST StringList candidates = {0};
    instance_labels_list_types(&candidates);
    cJSON_ArrayForEach (requirement, requirements) {
        if (text_equal(key_of(requirement), INSTANCE_TYPE_LABEL))
            list_values(requirement, &candidates);
    }
    for (size_t i = 0; i < candidates.count && ret->count < REQUIREMENTS_TYPE_LIMIT; i++) {
        const char *type = candidates.items[i];
        if (gpu_type_looks_nvidia(type) && !list_contains(ret, type) && may_launch(template, type))
            list_add(ret, type);
    }
}

bool requirements_allow_gpus(const cJSON *node_pool)
{
    AUTO_LIST StringList types = {0};
    requirements_find_types(node_pool, &types);
    return types.count > 0;
}
