#include "format/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "format/json_index.h"

#define JSON_FILE_LIMIT ((size_t)16 << 20)
/* The doubles below this fit an int64_t. */
#define INTEGER_LIMIT 9.2e18

int json_parse(const char *text, size_t size, cJSON **ret, Error *err)
{
    const char *end = text;
    AUTO_JSON cJSON *json = size > 0 ? cJSON_ParseWithLengthOpts(text, size, &end, false) : NULL;

    while (json && end < text + size && *end && strchr(" \t\r\n", *end))
        end++;
    if (!json || end != text + size) {
        int line = 1;
        for (const char *at = text; at != end; at++)
            line += *at == '\n';
        return error_set(err, -EBADMSG, "invalid JSON at line %d", line);
    }
    *ret = TAKE(json);
    return 0;
}

int json_read_file(const char *path, cJSON **ret, Error *err)
{
    AUTO_BUFFER Buffer content = {0};

    if (file_read(path, JSON_FILE_LIMIT, &content, err) < 0)
        return error_code(err);
    if (json_parse(content.data, content.size, ret, err) < 0)
        return error_wrap(err, "%s", path);
    return 0;
}

int json_write_file(const char *path, const cJSON *json, mode_t mode, Error *err)
{
    AUTO_FREE char *text = json_format(json);
    return file_write_text(path, text, mode, err);
}

static bool is_integer(const cJSON *json)
{
    return cJSON_IsNumber(json) && fabs(json->valuedouble) < INTEGER_LIMIT &&
           json->valuedouble == trunc(json->valuedouble);
}

static void print_scalar(Buffer *out, const cJSON *json)
{
    /* cJSON gives a large integer an exponent, which Go refuses for an integer field. */
    if (is_integer(json)) {
        buffer_printf(out, "%" PRId64, (int64_t)json->valuedouble);
        return;
    }
    AUTO_FREE char *text = json ? cJSON_PrintUnformatted(json) : NULL;
    buffer_add(out, text ? text : "null");
}

/* A negative depth prints on one line. */
static void print_value(Buffer *out, const cJSON *json, int depth)
{
    bool is_object = cJSON_IsObject(json);
    if (!is_object && !cJSON_IsArray(json)) {
        print_scalar(out, json);
        return;
    }

    buffer_add_char(out, is_object ? '{' : '[');
    for (const cJSON *item = json->child; item; item = item->next) {
        if (depth >= 0)
            buffer_printf(out, "\n%*s", 2 * depth + 2, "");
        if (is_object) {
            print_scalar(out, &(cJSON){.type = cJSON_String, .valuestring = item->string});
            buffer_add(out, depth >= 0 ? ": " : ":");
        }
        print_value(out, item, depth >= 0 ? depth + 1 : depth);
        buffer_add(out, item->next ? "," : "");
    }
    if (depth >= 0 && json->child)
        buffer_printf(out, "\n%*s", 2 * depth, "");
    buffer_add_char(out, is_object ? '}' : ']');
}

char *json_format(const cJSON *json)
{
    Buffer out = {0};
    print_value(&out, json, 0);
    buffer_add_char(&out, '\n');
    return buffer_take(&out);
}

char *json_compact(const cJSON *json)
{
    Buffer out = {0};
    print_value(&out, json, -1);
    return buffer_take(&out);
}

cJSON *json_member(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

cJSON *json_at(const cJSON *object, const char *path)
{
    AUTO_LIST StringList keys = {0};

    list_split(&keys, path, ".");
    for (size_t i = 0; i < keys.count; i++)
        object = json_member(object, keys.items[i]);
    return (cJSON *)object;
}

const char *json_string(const cJSON *object, const char *path)
{
    return cJSON_GetStringValue(json_at(object, path));
}

int64_t json_int(const cJSON *object, const char *path, int64_t fallback)
{
    const cJSON *value = json_at(object, path);
    int64_t exact;

    if (cJSON_IsRaw(value) && text_to_int(value->valuestring, &exact))
        return exact;
    if (!cJSON_IsNumber(value) || !(fabs(value->valuedouble) < INTEGER_LIMIT))
        return fallback;
    return (int64_t)value->valuedouble;
}

bool json_bool(const cJSON *object, const char *path, bool fallback)
{
    const cJSON *value = json_at(object, path);
    return cJSON_IsBool(value) ? cJSON_IsTrue(value) : fallback;
}

void json_strings(const cJSON *object, const char *path, StringList *ret)
{
    const cJSON *array = json_at(object, path), *item;

    if (!cJSON_IsArray(array))
        return;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_IsString(item))
            list_add(ret, item->valuestring);
    }
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    /* The key may be the old or the new value's own, which cJSON frees. */
    AUTO_FREE char *name = xstrdup(key);

    if (json_member(object, name))
        cJSON_ReplaceItemInObjectCaseSensitive(object, name, value);
    else
        cJSON_AddItemToObject(object, name, value);
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, cJSON_CreateString(text));
}

void json_set_int(cJSON *object, const char *key, int64_t value)
{
    json_set(object, key, cJSON_CreateNumber((double)value));
}

void json_set_printf(cJSON *object, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_set_string(object, key, text);
}

cJSON *json_ensure_object(cJSON *object, const char *path)
{
    AUTO_LIST StringList keys = {0};

    list_split(&keys, path, ".");
    for (size_t i = 0; i < keys.count; i++) {
        if (!cJSON_IsObject(json_member(object, keys.items[i])))
            json_set(object, keys.items[i], cJSON_CreateObject());
        object = json_member(object, keys.items[i]);
    }
    return object;
}

cJSON *json_append_object(cJSON *object, const char *key)
{
    cJSON *item = cJSON_CreateObject();
    if (!cJSON_IsArray(json_member(object, key)))
        json_set(object, key, cJSON_CreateArray());
    cJSON_AddItemToArray(json_member(object, key), item);
    return item;
}

cJSON *json_from_list(const StringList *list)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(list->items[i]));
    return array;
}

void json_merge(cJSON *base, const cJSON *over)
{
    AUTO_JSON_INDEX JsonIndex index = {0};
    json_index_merge(&index, base, over);
}

cJSON *json_from_error(const Error *error)
{
    cJSON *json = cJSON_CreateObject();

    json_set_string(json, "message", error->message);
    json_set_string(json, "fix", error_remedy(error));
    return json;
}

void json_to_error(const cJSON *json, Error *ret)
{
    const char *message = json_string(json, "message"), *fix = json_string(json, "fix");

    *ret = (Error){0};
    if (!message)
        return;
    (void)error_set(ret, -EIO, "%s", message);
    (void)error_fix(ret, "%s", fix ? fix : "");
}

/* cJSON_Compare walks an object in both directions, which doubles its time with each level. */
bool json_equal(const cJSON *a, const cJSON *b)
{
    bool are_objects = cJSON_IsObject(a) && cJSON_IsObject(b);
    if (!are_objects && !(cJSON_IsArray(a) && cJSON_IsArray(b)))
        return a == b || cJSON_Compare(a, b, true);
    AUTO_JSON_INDEX JsonIndex index = {0};
    const cJSON *left = a->child, *right = b->child;
    for (; left && right; left = left->next, right = right->next) {
        if (!json_equal(left, are_objects ? json_index_find(&index, b, left->string) : right))
            return false;
    }
    return !left && !right;
}
