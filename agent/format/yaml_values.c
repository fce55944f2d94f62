/* The types of YAML's scalars, and the way to and from cJSON. */
#include <math.h>

#include "base/spelling.h"
#include "format/json_index.h"
#include "format/yaml.h"

/* Past this cJSON would round an integer, or print it with an exponent. */
#define EXACT_LIMIT 1e15

bool yaml_bool(const YamlNode *node, bool *ret)
{
    const char *text = yaml_text(node);
    if (!text)
        return false;
    *ret = spelling_is_listed("true True TRUE yes Yes YES on On ON y Y", text);
    return *ret || spelling_is_listed("false False FALSE no No NO off Off OFF n N", text);
}

/* Bare numbers may hold underscores, and a leading 0 or 0x picks the base. */
static bool read_number(const YamlNode *node, double *ret, int64_t *ret_integer)
{
    const char *text = yaml_text(node);
    if (!text || !*text || !strchr("+-.0123456789", *text))
        return false;

    AUTO_BUFFER Buffer digits = {0};
    for (; *text; text++) {
        if (*text != '_')
            buffer_add_char(&digits, *text);
    }
    char *end = NULL;
    errno = 0;
    *ret_integer = strtoll(buffer_text(&digits), &end, node->quoted ? 10 : 0);
    *ret = (double)*ret_integer;
    if (!*end && errno == 0)
        return true;

    *ret = strtod(buffer_text(&digits), &end);
    *ret_integer = fabs(*ret) < EXACT_LIMIT ? (int64_t)*ret : 0;
    return !*end && isfinite(*ret) && !strpbrk(buffer_text(&digits), "xX");
}

bool yaml_int(const YamlNode *node, int64_t *ret)
{
    double number = 0;
    return read_number(node, &number, ret) && (double)*ret == number;
}

bool yaml_number(const YamlNode *node, double *ret)
{
    int64_t integer = 0;
    return read_number(node, ret, &integer);
}

static cJSON *scalar_to_json(const YamlNode *node)
{
    bool truth = false;
    double number = 0;
    if (!node->quoted && yaml_bool(node, &truth))
        return cJSON_CreateBool(truth);
    if (node->quoted || !yaml_number(node, &number))
        return cJSON_CreateString(node->text);

    const char *digits = node->text + (node->text[0] == '-');
    if (fabs(number) >= EXACT_LIMIT && *digits != '0' && !digits[strspn(digits, "0123456789")])
        return cJSON_CreateRaw(node->text);
    return cJSON_CreateNumber(number);
}

cJSON *yaml_to_json(const YamlNode *node)
{
    if (node->kind == YAML_KIND_NULL)
        return cJSON_CreateNull();
    if (node->kind == YAML_KIND_SCALAR)
        return scalar_to_json(node);

    AUTO_JSON_INDEX JsonIndex index = {0};
    cJSON *json = node->kind == YAML_KIND_MAP ? cJSON_CreateObject() : cJSON_CreateArray();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == YAML_KIND_MAP)
            (void)json_index_set(&index, json, node->items[i].key, yaml_to_json(&node->items[i]));
        else
            cJSON_AddItemToArray(json, yaml_to_json(&node->items[i]));
    }
    return json;
}

YamlNode yaml_from_json(const cJSON *json, int line)
{
    YamlNode node = {.line = line, .quoted = cJSON_IsString(json)};
    if (cJSON_IsNull(json))
        return node;
    if (!cJSON_IsObject(json) && !cJSON_IsArray(json)) {
        node.kind = YAML_KIND_SCALAR;
        node.text = node.quoted ? xstrdup(json->valuestring) : json_compact(json);
        return node;
    }

    node.kind = cJSON_IsObject(json) ? YAML_KIND_MAP : YAML_KIND_LIST;
    const cJSON *child = NULL;
    cJSON_ArrayForEach (child, json) {
        YamlNode item = yaml_from_json(child, line);
        item.key = node.kind == YAML_KIND_MAP ? xstrdup(child->string) : NULL;
        *ARRAY_APPEND(node.items, node.count) = item;
    }
    return node;
}
