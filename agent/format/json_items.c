#include "format/json_items.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Reader {
    const char *start;
    const char *at;
    const char *end;
    JsonItemFunction *function;
    void *context;
} Reader;

static bool take(Reader *reader, char wanted)
{
    reader->at += strspn(reader->at, " \t\r\n");
    bool is_there = reader->at < reader->end && *reader->at == wanted;
    reader->at += is_there;
    return is_there;
}

static cJSON *take_value(Reader *reader)
{
    return cJSON_ParseWithLengthOpts(reader->at, (size_t)(reader->end - reader->at), &reader->at,
                                     false);
}

static int refuse(const Reader *reader, Error *err)
{
    size_t line = 1;
    for (const char *at = reader->start; at < reader->at; at++)
        line += *at == '\n';
    return error_set(err, -EBADMSG, "invalid JSON at line %zu", line);
}

static int read_items(Reader *reader, Error *err)
{
    if (take(reader, ']'))
        return 0;
    do {
        AUTO_JSON cJSON *item = take_value(reader);
        if (!item)
            return refuse(reader, err);
        if (reader->function(item, reader->context, err) < 0)
            return error_code(err);
    } while (take(reader, ','));
    return take(reader, ']') ? 0 : refuse(reader, err);
}

static int read_object(Reader *reader, Error *err)
{
    AUTO_JSON cJSON *object = cJSON_CreateObject();
    bool is_list = false;
    if (!take(reader, '{'))
        return refuse(reader, err);
    while (!take(reader, '}')) {
        AUTO_JSON cJSON *key =
            (object->child || is_list) && !take(reader, ',') ? NULL : take_value(reader);
        const char *name = cJSON_GetStringValue(key);
        if (!name || !take(reader, ':'))
            return refuse(reader, err);
        if (text_equal(name, "items") && take(reader, '[')) {
            is_list = true;
            if (read_items(reader, err) < 0)
                return error_code(err);
        } else if (!cJSON_AddItemToObject(object, name, take_value(reader))) {
            return refuse(reader, err);
        }
    }
    return is_list ? 0 : reader->function(object, reader->context, err);
}

int json_items_read(const Buffer *text, JsonItemFunction *function, void *context, Error *err)
{
    const char *start = buffer_text(text), *unmarked = text_after(start, BYTE_ORDER_MARK);
    Reader reader = {start, unmarked ? unmarked : start, start + text->size, function, context};
    do {
        if (read_object(&reader, err) < 0)
            return error_code(err);
        reader.at += strspn(reader.at, " \t\r\n");
    } while (reader.at < reader.end);
    return 0;
}
