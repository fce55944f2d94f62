#include "config/shell/jq.h"

#include "config/shell/words.h"

#define JQ_DEPTH_LIMIT 16
/* A variable may be used many times over, so its copies are counted. */
#define JQ_VARIABLE_USE_LIMIT 32

typedef struct Filter {
    const char *at;
    const cJSON *variables;
    int variable_uses;
} Filter;

static bool take(Filter *filter, const char *symbol)
{
    filter->at += strspn(filter->at, " \t\n");
    const char *rest = text_after(filter->at, symbol);
    if (rest)
        filter->at = rest;
    return rest;
}

static cJSON *take_scalar(Filter *filter)
{
    (void)take(filter, "");
    if (strchr("[{", *filter->at))
        return NULL;
    const char *end = NULL;
    cJSON *value = cJSON_ParseWithOpts(filter->at, &end, false);
    if (value)
        filter->at = end;
    return value;
}

/* A name or a quoted string. The caller frees it. */
static char *take_key(Filter *filter)
{
    size_t length = script_name_length(filter->at);
    if (length > 0) {
        filter->at += length;
        return xstrndup(filter->at - length, length);
    }
    AUTO_JSON cJSON *text = *filter->at == '"' ? take_scalar(filter) : NULL;
    return xstrdup(cJSON_GetStringValue(text));
}

static cJSON *take_variable(Filter *filter)
{
    AUTO_FREE char *name = take_key(filter);
    if (!name || ++filter->variable_uses > JQ_VARIABLE_USE_LIMIT)
        return NULL;
    return cJSON_Duplicate(json_member(filter->variables, name), true);
}

static cJSON *take_value(Filter *filter, int depth);

static cJSON *take_members(Filter *filter, bool is_object, int depth)
{
    const char *closer = is_object ? "}" : "]";
    AUTO_JSON cJSON *container = is_object ? cJSON_CreateObject() : cJSON_CreateArray();
    while (!take(filter, closer)) {
        if (container->child && !take(filter, ","))
            return NULL;
        (void)take(filter, "");
        AUTO_FREE char *key = is_object ? take_key(filter) : NULL;
        if (is_object && (!key || !take(filter, ":")))
            return NULL;
        cJSON *value = take_value(filter, depth + 1);
        if (!value)
            return NULL;
        if (is_object)
            json_set(container, key, value);
        else
            cJSON_AddItemToArray(container, value);
    }
    return TAKE(container);
}

static cJSON *take_value(Filter *filter, int depth)
{
    if (depth > JQ_DEPTH_LIMIT)
        return NULL;
    if (take(filter, "{"))
        return take_members(filter, true, depth);
    if (take(filter, "["))
        return take_members(filter, false, depth);
    if (take(filter, "$"))
        return take_variable(filter);
    if (!take(filter, "("))
        return take_scalar(filter);

    AUTO_JSON cJSON *value = take_value(filter, depth + 1);
    if (cJSON_IsString(value) && take(filter, "|")) {
        int64_t number = 0;
        if (!take(filter, "tonumber") || !text_to_int(value->valuestring, &number))
            return NULL;
        cJSON_Delete(value);
        value = cJSON_CreateNumber((double)number);
    }
    return take(filter, ")") ? TAKE(value) : NULL;
}

/* .a.b, ."a" and .a["b"]; a lone dot gives no keys. */
static bool take_path(Filter *filter, StringList *keys)
{
    if (!take(filter, "."))
        return false;
    for (bool after_dot = true; keys->count <= JQ_DEPTH_LIMIT;) {
        bool bracket = *filter->at == '[';
        if (!bracket && !after_dot)
            return true;
        filter->at += bracket;
        char *key = !bracket || *filter->at == '"' ? take_key(filter) : NULL;
        if (!key)
            return !bracket && keys->count == 0;
        list_adopt(keys, key);
        if (bracket && !take(filter, "]"))
            return false;
        after_dot = *filter->at == '.';
        filter->at += after_dot;
    }
    return false;
}

static cJSON *object_at(cJSON *document, const StringList *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!cJSON_IsObject(json_member(document, keys->items[i])))
            json_set(document, keys->items[i], cJSON_CreateObject());
        document = json_member(document, keys->items[i]);
    }
    return document;
}

static bool apply_step(Filter *filter, cJSON *document)
{
    AUTO_LIST StringList keys = {0};
    if (!take_path(filter, &keys))
        return false;
    bool updates = take(filter, "|=");
    bool at_value = updates ? take(filter, ".") : keys.count == 0;
    bool adds = take(filter, "+=") || (at_value && take(filter, "+"));
    bool merges = !adds && (take(filter, "*=") || (at_value && take(filter, "*")));
    if (!adds && !merges && at_value)
        return keys.count == 0;
    if (!adds && !merges && (keys.count == 0 || (!updates && !take(filter, "="))))
        return false;

    AUTO_JSON cJSON *value = take_value(filter, 0);
    if (!adds && !merges && value) {
        json_set(object_at(document, &keys, keys.count - 1), keys.items[keys.count - 1],
                 TAKE(value));
        return true;
    }
    /* A sum of lists or numbers needs the value that the file holds on the node. */
    if (!cJSON_IsObject(value))
        return false;
    cJSON *target = object_at(document, &keys, keys.count);
    if (merges)
        json_merge(target, value);
    for (const cJSON *member = value->child; member && adds; member = member->next)
        json_set(target, member->string, cJSON_Duplicate(member, true));
    return true;
}

char *jq_edit(const char *filter_text, const cJSON *variables, const char *input)
{
    if (!input[strspn(input, " \t\n")])
        return xstrdup("");
    Filter filter = {.at = filter_text, .variables = variables};
    AUTO_JSON cJSON *document = cJSON_ParseWithOpts(input, NULL, true);
    if (!cJSON_IsObject(document))
        return NULL;
    do {
        if (!apply_step(&filter, document))
            return NULL;
    } while (take(&filter, "|"));
    if (*filter.at)
        return NULL;
    AUTO_FREE char *line = json_compact(document);
    return xasprintf("%s\n", line);
}
