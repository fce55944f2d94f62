#include "format/yaml.h"

#include <yaml.h>

#define KEY_LENGTH_LIMIT 1024
#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct Anchor {
    char *name;
    YamlNode node; /* shares its memory with the node that the anchor stands on */
} Anchor;

typedef struct Reader {
    yaml_parser_t parser;
    const char *text;
    int first_line;
    int line;             /* of the latest event, or of the mistake */
    YamlMark content_end; /* of the latest event that stands for text, as a block's end does not */
    YamlUsage *usage;
    Anchor *anchors;
    size_t anchor_count;
    YamlNode merged; /* the values of "<<" keys, which anchors may point into */
    Error *err;
} Reader;

#define AUTO_EVENT AUTO(yaml_event_delete)

static const char *line_start(const Reader *reader, int line)
{
    const char *text = reader->text;
    for (int at = reader->first_line; at < line && strchr(text, '\n'); at++)
        text = strchr(text, '\n') + 1;
    return text;
}

bool yaml_has_false_blank(const char *text)
{
    const char *found = strstr(text, NO_BREAK_SPACE);
    return found && (found == text || found[-1] == ':' || (found == text + 1 && *text == '-'));
}

static int fail_on_encoding(Reader *reader)
{
    reader->line = reader->first_line;
    for (size_t i = 0; i < reader->parser.problem_offset && reader->text[i]; i++)
        reader->line += reader->text[i] == '\n';
    (void)error_set(reader->err, -EINVAL, "this line is not UTF-8 text: %s",
                    reader->parser.problem);
    return error_fix(reader->err, "remove the character, or save the file as UTF-8");
}

/* The parser takes the rest for a plain value, and stumbles only over a later line. */
static int line_with_no_break_space(const Reader *reader)
{
    const char *text = reader->text;
    int found = 0;
    for (int line = reader->first_line; text && line <= reader->line; line++) {
        AUTO_FREE char *copy = xstrndup(text, strcspn(text, "\n"));
        const char *content = copy + strspn(copy, " ");
        if (*content != '#' && yaml_has_false_blank(content))
            found = line;
        else if (*content && *content != '#' && line < reader->line)
            found = 0;
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    }
    return found;
}

static int fail_on_syntax(Reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_READER_ERROR)
        return fail_on_encoding(reader);

    reader->line = reader->first_line + (int)parser->problem_mark.line;
    const char *line = line_start(reader, reader->line);
    if (line[strspn(line, " ")] == '\t') {
        (void)error_set(reader->err, -EINVAL,
                        "this line is indented with a tab, so its level is unclear");
        return error_fix(reader->err, "indent YAML with spaces only");
    }
    int pasted_line = line_with_no_break_space(reader);
    if (pasted_line) {
        reader->line = pasted_line;
        (void)error_set(reader->err, -EINVAL,
                        "this line has a no-break space (U+00A0), which YAML takes for text");
        return error_fix(reader->err, YAML_FALSE_BLANK_FIX);
    }
    if (parser->context)
        (void)error_set(reader->err, -EINVAL, "invalid YAML: %s %s that starts on line %d",
                        parser->problem, parser->context,
                        reader->first_line + (int)parser->context_mark.line);
    else
        (void)error_set(reader->err, -EINVAL, "invalid YAML: %s", parser->problem);
    return error_fix(reader->err, "line the key up with its siblings, close any quote or "
                                  "bracket, and quote text that holds ': ' or ' #'");
}

static int fail_on_key(Reader *reader)
{
    const char *line = line_start(reader, reader->line);
    AUTO_FREE char *text = xstrndup(line, strcspn(line, "\n"));
    const char *open = strstr(text, "{{");
    const char *close = open ? strstr(open, "}}") : NULL;
    if (close) {
        (void)error_set(reader->err, -EINVAL, "the template placeholder %.*s was never filled in",
                        (int)(close + 2 - open), open);
        return error_fix(reader->err, "render the template first, or write the value itself");
    }
    (void)error_set(reader->err, -EINVAL, "a key is not plain text of at most %d bytes",
                    KEY_LENGTH_LIMIT);
    return error_fix(reader->err, "write it as 'name: value'");
}

static YamlMark mark_of(yaml_mark_t mark)
{
    return (YamlMark){mark.line, mark.column};
}

static int next_event(Reader *reader, yaml_event_t *ret)
{
    if (!yaml_parser_parse(&reader->parser, ret))
        return fail_on_syntax(reader);
    reader->line = reader->first_line + (int)ret->start_mark.line;
    if (ret->type == YAML_SCALAR_EVENT || ret->end_mark.index > ret->start_mark.index)
        reader->content_end = mark_of(ret->end_mark);
    return 0;
}

static int charge(Reader *reader, size_t values, size_t text_size, int depth)
{
    size_t value_limit = reader->usage->value_limit ? reader->usage->value_limit : YAML_VALUE_LIMIT;
    reader->usage->values += values;
    reader->usage->text_size += text_size;
    if (depth > YAML_DEPTH_LIMIT)
        (void)error_set(reader->err, -E2BIG, "the nesting is deeper than the limit of %d levels",
                        YAML_DEPTH_LIMIT);
    else if (reader->usage->values > value_limit)
        (void)error_set(reader->err, -E2BIG,
                        "with aliases expanded there are more values than the limit of %zu",
                        value_limit);
    else if (reader->usage->text_size > YAML_TEXT_LIMIT)
        (void)error_set(reader->err, -E2BIG,
                        "with aliases expanded there is more text than the limit of %zu MiB",
                        YAML_TEXT_LIMIT >> 20);
    else
        return 0;
    return error_fix(reader->err, "keep to the settings that the node needs");
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static int copy_node(Reader *reader, const YamlNode *from, int depth, YamlNode *ret)
{
    size_t size = length_of(from->key) + length_of(from->text) + length_of(from->tag);
    if (charge(reader, 1, size, depth) < 0)
        return error_code(reader->err);

    *ret = (YamlNode){
        .kind = from->kind,
        .line = from->line,
        .key = xstrdup(from->key),
        .text = xstrdup(from->text),
        .quoted = from->quoted,
        .body_line = from->body_line,
        .tag = xstrdup(from->tag),
    };
    for (size_t i = 0; i < from->count; i++) {
        if (copy_node(reader, &from->items[i], depth + 1, ARRAY_APPEND(ret->items, ret->count)) < 0)
            return error_code(reader->err);
    }
    return 0;
}

/* An anchor is known only once its node has ended, so no alias can form a cycle. */
static int read_alias(Reader *reader, const char *name, int depth, YamlNode *ret)
{
    for (size_t i = reader->anchor_count; i-- > 0;) {
        if (text_equal(reader->anchors[i].name, name))
            return copy_node(reader, &reader->anchors[i].node, depth, ret);
    }
    (void)error_set(reader->err, -EINVAL, "the alias *%s has no complete anchor before it", name);
    return error_fix(reader->err, "define &%s first, or quote text that starts with '*'", name);
}

static int read_scalar(Reader *reader, const yaml_event_t *event, YamlNode *ret)
{
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length) {
        (void)error_set(reader->err, -EINVAL, "a value holds a NUL character");
        return error_fix(reader->err, "remove the \\0");
    }
    ret->text = xstrdup(text);
    ret->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                  text_equal((const char *)event->data.scalar.tag, YAML_STR_TAG);
    if (event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE)
        ret->body_line = ret->line + 1;

    bool is_null = !*text || text_equal(text, "~") || text_equal(text, "null") ||
                   text_equal(text, "Null") || text_equal(text, "NULL");
    ret->kind = is_null && !ret->quoted ? YAML_KIND_NULL : YAML_KIND_SCALAR;
    return charge(reader, 0, event->data.scalar.length, 0);
}

static int read_node(Reader *reader, const yaml_event_t *event, int depth, YamlNode *ret);

static int read_next_node(Reader *reader, int depth, YamlNode *ret)
{
    AUTO_EVENT yaml_event_t event = {0};
    if (next_event(reader, &event) < 0)
        return error_code(reader->err);
    return read_node(reader, &event, depth, ret);
}

static int read_list(Reader *reader, int depth, YamlNode *list)
{
    list->kind = YAML_KIND_LIST;
    for (;;) {
        AUTO_EVENT yaml_event_t event = {0};
        if (next_event(reader, &event) < 0)
            return error_code(reader->err);
        if (event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (read_node(reader, &event, depth + 1, ARRAY_APPEND(list->items, list->count)) < 0)
            return error_code(reader->err);
    }
}

/* Gives the map what it lacks of the value of a "<<" key: a map, or a list of them. */
static int inherit(Reader *reader, const YamlNode *from, int depth, YamlNode *map)
{
    if (from->kind != YAML_KIND_MAP && from->kind != YAML_KIND_LIST) {
        (void)error_set(reader->err, -EINVAL, "the value of '<<' is not a map");
        return error_fix(reader->err, "give it the alias of a map, as in '<<: *name'");
    }
    for (size_t i = 0; i < from->count; i++) {
        const YamlNode *item = &from->items[i];
        int r = 0;
        if (from->kind == YAML_KIND_LIST)
            r = inherit(reader, item, depth, map);
        else if (!yaml_member(map, item->key))
            r = copy_node(reader, item, depth + 1, ARRAY_APPEND(map->items, map->count));
        if (r < 0)
            return r;
    }
    return 0;
}

static int read_member(Reader *reader, const yaml_event_t *key, int depth, YamlNode *ret)
{
    if (key->type != YAML_SCALAR_EVENT || key->data.scalar.length > KEY_LENGTH_LIMIT)
        return fail_on_key(reader);

    int line = reader->line;
    if (read_next_node(reader, depth + 1, ret) < 0)
        return error_code(reader->err);
    ret->key = xstrdup((const char *)key->data.scalar.value);
    ret->line = line;
    ret->place.key = mark_of(key->start_mark);
    return charge(reader, 0, key->data.scalar.length, 0);
}

static bool is_merge_key(const yaml_event_t *key)
{
    return key->type == YAML_SCALAR_EVENT && key->data.scalar.plain_implicit &&
           text_equal((const char *)key->data.scalar.value, "<<");
}

static int read_map(Reader *reader, int depth, YamlNode *map)
{
    map->kind = YAML_KIND_MAP;
    AUTO_YAML YamlNode parents = {.kind = YAML_KIND_LIST};
    for (;;) {
        AUTO_EVENT yaml_event_t key = {0};
        if (next_event(reader, &key) < 0)
            return error_code(reader->err);
        if (key.type == YAML_MAPPING_END_EVENT)
            break;
        YamlNode *owner = is_merge_key(&key) ? &parents : map;
        if (read_member(reader, &key, depth, ARRAY_APPEND(owner->items, owner->count)) < 0)
            return error_code(reader->err);
    }
    if (parents.count == 0)
        return 0;

    YamlNode *kept = ARRAY_APPEND(reader->merged.items, reader->merged.count);
    *kept = parents;
    parents = (YamlNode){0};
    return inherit(reader, kept, depth, map);
}

static int read_content(Reader *reader, const yaml_event_t *event, int depth, YamlNode *ret)
{
    /* The events that start a scalar, a list and a map all begin with these two members. */
    const char *anchor = (const char *)event->data.scalar.anchor;
    const char *tag = (const char *)event->data.scalar.tag;
    if (charge(reader, 1, length_of(tag), depth) < 0)
        return error_code(reader->err);
    ret->line = reader->line;
    ret->tag = tag && tag[0] == '!' && tag[1] ? xstrdup(tag) : NULL;

    int r = event->type == YAML_SCALAR_EVENT           ? read_scalar(reader, event, ret)
            : event->type == YAML_SEQUENCE_START_EVENT ? read_list(reader, depth, ret)
                                                       : read_map(reader, depth, ret);
    if (r == 0 && anchor)
        *ARRAY_APPEND(reader->anchors, reader->anchor_count) = (Anchor){xstrdup(anchor), *ret};
    return r;
}

static int read_node(Reader *reader, const yaml_event_t *event, int depth, YamlNode *ret)
{
    int r = event->type == YAML_ALIAS_EVENT
                ? read_alias(reader, (const char *)event->data.alias.anchor, depth, ret)
                : read_content(reader, event, depth, ret);
    bool is_flow = (event->type == YAML_SEQUENCE_START_EVENT &&
                    event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE) ||
                   (event->type == YAML_MAPPING_START_EVENT &&
                    event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE);
    ret->place =
        (YamlPlace){true, is_flow, .start = mark_of(event->start_mark), .end = reader->content_end};
    return r;
}

static void forget_anchors(Reader *reader)
{
    while (reader->anchor_count > 0)
        free(reader->anchors[--reader->anchor_count].name);
    free(TAKE(reader->anchors));
    yaml_clear(&reader->merged);
}

static int read_documents(Reader *reader, YamlNode *documents)
{
    for (;;) {
        AUTO_EVENT yaml_event_t event = {0};
        if (next_event(reader, &event) < 0)
            return error_code(reader->err);
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        YamlNode document = {0};
        int r = read_next_node(reader, 1, &document);
        forget_anchors(reader);
        if (r == 0 && document.kind != YAML_KIND_NULL)
            *ARRAY_APPEND(documents->items, documents->count) = document;
        else
            yaml_clear(&document);
        if (r < 0)
            return r;
    }
}

int yaml_read(const char *text, int first_line, YamlUsage *usage, YamlNode *ret, int *ret_line,
              Error *err)
{
    Reader reader = {.text = text, .first_line = first_line, .usage = usage, .err = err};
    *ret = (YamlNode){.kind = YAML_KIND_LIST};
    *ret_line = first_line;
    if (!yaml_parser_initialize(&reader.parser))
        return error_errno(err, -ENOMEM, "start the YAML parser");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));

    int r = read_documents(&reader, ret);
    *ret_line = reader.line;
    yaml_parser_delete(&reader.parser);
    return r;
}

void yaml_clear(YamlNode *node)
{
    for (size_t i = 0; i < node->count; i++)
        yaml_clear(&node->items[i]);
    free(node->items);
    free(node->key);
    free(node->text);
    free(node->tag);
    *node = (YamlNode){0};
}

const YamlNode *yaml_member(const YamlNode *map, const char *key)
{
    if (!map || map->kind != YAML_KIND_MAP)
        return NULL;
    for (size_t i = map->count; i-- > 0;) {
        if (text_equal(map->items[i].key, key))
            return &map->items[i];
    }
    return NULL;
}

const char *yaml_text(const YamlNode *node)
{
    return node && node->kind == YAML_KIND_SCALAR ? node->text : NULL;
}

const char *yaml_text_or_empty(const YamlNode *node)
{
    return yaml_text(node) ? node->text : "";
}
