#include "types/taint.h"

void taint_parse(const char *text, Taint *ret)
{
    const char *colon = strchrnul(text, ':');
    const char *key_end = text + strcspn(text, "=:");
    const char *value = key_end + (*key_end == '=');
    *ret = (Taint){xstrndup(text, (size_t)(key_end - text)),
                   xstrndup(value, (size_t)(colon - value)), xstrdup(colon + (*colon == ':'))};
}

char *taint_format(const Taint *taint)
{
    return xasprintf("%s=%s:%s", taint->key, taint->value, taint->effect);
}

bool taint_replaces(const Taint *taint, const char *text)
{
    const char *rest = text_after(text, taint->key);
    const char *colon = rest && *rest == '=' ? strchr(rest, ':') : NULL;
    return colon && text_equal(colon + 1, taint->effect);
}

void taint_clear(Taint *taint)
{
    free(taint->key);
    free(taint->value);
    free(taint->effect);
    *taint = (Taint){0};
}

void taints_from_json(const cJSON *array, TaintList *ret)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        const char *key = json_string(item, "key"), *effect = json_string(item, "effect");
        const char *value = json_string(item, "value");
        if (cJSON_IsString(item))
            taint_parse(item->valuestring, ARRAY_APPEND(ret->items, ret->count));
        else if (key && effect)
            *ARRAY_APPEND(ret->items, ret->count) =
                (Taint){xstrdup(key), xstrdup(value ? value : ""), xstrdup(effect)};
    }
}

const Taint *taints_find(const TaintList *taints, const Taint *taint)
{
    for (size_t i = 0; i < taints->count; i++) {
        const Taint *each = &taints->items[i];
        if (text_equal(each->key, taint->key) && text_equal(each->effect, taint->effect))
            return each;
    }
    return NULL;
}

bool taints_contain(const TaintList *taints, const Taint *taint)
{
    const Taint *found = taints_find(taints, taint);
    return found && text_equal(found->value, taint->value);
}

void taints_add(TaintList *taints, const Taint *taint)
{
    if (!taints_find(taints, taint))
        *ARRAY_APPEND(taints->items, taints->count) =
            (Taint){xstrdup(taint->key), xstrdup(taint->value), xstrdup(taint->effect)};
}

char *taints_format(const TaintList *taints)
{
    AUTO_LIST StringList texts = {0};
    for (size_t i = 0; i < taints->count; i++)
        list_adopt(&texts, taint_format(&taints->items[i]));
    return list_join(&texts, ",");
}

void taints_clear(TaintList *taints)
{
    for (size_t i = 0; i < taints->count; i++)
        taint_clear(&taints->items[i]);
    free(taints->items);
    *taints = (TaintList){0};
}
