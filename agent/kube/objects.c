#include "kube/objects.h"

const char *kube_label(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_member(json_at(object, "metadata.labels"), key));
}

const char *kube_annotation(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_member(json_at(object, "metadata.annotations"), key));
}

const cJSON *kube_condition(const cJSON *object, const char *type)
{
    const cJSON *conditions = json_at(object, "status.conditions"), *condition = NULL;
    cJSON_ArrayForEach (condition, conditions) {
        if (text_equal(json_string(condition, "type"), type))
            return condition;
    }
    return NULL;
}

bool kube_is(const cJSON *object, const char *type)
{
    return text_equal(json_string(kube_condition(object, type), "status"), "True");
}

int64_t kube_count(const char *quantity)
{
    char *suffix = NULL;
    int64_t value = strtoll(quantity ? quantity : "0", &suffix, 10);
    return *suffix == 'k' && llabs(value / 1000) < INT32_MAX ? 1000 * value : value;
}
