#include "format/hcl.h"

#include <sys/param.h>

#include "base/spelling.h"
#include "base/utf8.h"

#define INDENT 2
#define REPLACEMENT_CHARACTER 0xfffd

cJSON *hcl_expression(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return cJSON_CreateRaw(text);
}

static bool is_printable(char c)
{
    return c >= ' ' && c <= '~';
}

static bool opens_template(const char *text)
{
    return (*text == '$' || *text == '%') && text[1] == '{';
}

/* Returns the length of the character that text starts with. */
static size_t add_code_point(Buffer *out, const char *text)
{
    size_t length = utf8_character_length(text);
    unsigned point = (unsigned char)*text & (length > 1 ? 0x7fU >> length : 0x7fU);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)text[i] & 0x3fU);
    if (point > 0xffff)
        buffer_printf(out, "\\U%08x", point);
    else
        buffer_printf(out, "\\u%04x", length ? point : REPLACEMENT_CHARACTER);
    return length ? length : 1;
}

char *hcl_quote(const char *text)
{
    static const char special[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    Buffer out = {0};
    buffer_add_char(&out, '"');
    while (*text) {
        const char *found = strchr(special, *text);
        if (!found && !is_printable(*text)) {
            text += add_code_point(&out, text);
            continue;
        }
        if (found)
            buffer_printf(&out, "\\%c", escaped[found - special]);
        else
            buffer_append(&out, (char[]){*text, *text}, opens_template(text) ? 2 : 1);
        text++;
    }
    buffer_add_char(&out, '"');
    return buffer_take(&out);
}

static void add_quoted(Buffer *out, const char *text)
{
    AUTO_FREE char *quoted = hcl_quote(text);
    buffer_add(out, quoted);
}

static void add_margin(Buffer *out, int depth)
{
    buffer_printf(out, "%*s", depth * INDENT, "");
}

/* With its line end. */
static size_t line_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    return length + (text[length] == '\n');
}

static bool has_lines(const cJSON *value)
{
    return cJSON_IsString(value) && value->valuestring[line_length(value->valuestring)];
}

/* A heredoc has no backslash escapes, ends in a line end, and loses its lines' common margin. */
static bool fits_heredoc(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (!is_printable(*c) && *c != '\n' && *c != '\t')
            return false;
    }
    return !strchr(" \t\n", *text) && text_ends_with(text, "\n");
}

static void add_heredoc(Buffer *out, const char *text, int depth)
{
    AUTO_BUFFER Buffer end = {0};
    buffer_add(&end, "EOT");
    while (strstr(text, end.data))
        buffer_add_char(&end, '_');
    buffer_printf(out, "<<-%s\n", end.data);
    while (*text) {
        /* A blank line would keep the margin. */
        if (text[strspn(text, " \t")] != '\n')
            add_margin(out, depth + 1);
        for (const char *next = text + line_length(text); text < next; text++)
            buffer_append(out, (char[]){*text, *text}, opens_template(text) ? 2 : 1);
    }
    add_margin(out, depth);
    buffer_add(out, end.data);
}

static void add_joined_lines(Buffer *out, const char *text, int depth)
{
    buffer_add(out, "join(\"\", [\n");
    for (; *text; text += line_length(text)) {
        AUTO_FREE char *line = xstrndup(text, line_length(text));
        add_margin(out, depth + 1);
        add_quoted(out, line);
        buffer_add(out, ",\n");
    }
    add_margin(out, depth);
    buffer_add(out, "])");
}

static bool is_list_of_objects(const cJSON *value)
{
    return cJSON_IsArray(value) && cJSON_IsObject(value->child);
}

/* Whether its first line leaves a bracket open, which ends a run of aligned '='. */
static bool opens_bracket(const cJSON *value)
{
    return is_list_of_objects(value) || (cJSON_IsObject(value) && value->child) ||
           (has_lines(value) && !fits_heredoc(value->valuestring));
}

static void add_members(Buffer *out, const cJSON *object, int depth, bool is_block);

static void add_braces(Buffer *out, const cJSON *object, int depth, bool is_block)
{
    buffer_add(out, object->child ? "{\n" : "{");
    add_members(out, object, depth + 1, is_block);
    add_margin(out, object->child ? depth : 0);
    buffer_add_char(out, '}');
}

static void add_scalar(Buffer *out, const cJSON *value)
{
    AUTO_FREE char *text =
        cJSON_IsString(value) ? hcl_quote(value->valuestring) : json_compact(value);
    buffer_add(out, text);
}

static void add_list(Buffer *out, const cJSON *list, int depth)
{
    const cJSON *item = NULL;
    buffer_add_char(out, '[');
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsObject(item)) {
            add_scalar(out, item);
            buffer_add(out, item->next ? ", " : "");
            continue;
        }
        buffer_add_char(out, '\n');
        add_margin(out, depth + 1);
        add_braces(out, item, depth + 1, false);
        buffer_add(out, item->next ? "," : ",\n");
    }
    add_margin(out, is_list_of_objects(list) ? depth : 0);
    buffer_add_char(out, ']');
}

static void add_value(Buffer *out, const cJSON *value, int depth)
{
    if (cJSON_IsObject(value))
        add_braces(out, value, depth, false);
    else if (cJSON_IsArray(value))
        add_list(out, value, depth);
    else if (!has_lines(value))
        add_scalar(out, value);
    else if (fits_heredoc(value->valuestring))
        add_heredoc(out, value->valuestring, depth);
    else
        add_joined_lines(out, value->valuestring, depth);
}

static char *key_of(const cJSON *member)
{
    const char *key = member->string;
    bool is_name = *key >= 'a' && *key <= 'z' &&
                   !key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_-")] &&
                   !spelling_is_listed("for null true false", key);
    return is_name ? xstrdup(key) : hcl_quote(key);
}

/* Of the longest key in the run that starts at member. */
static size_t run_width(const cJSON *member)
{
    size_t width = 0;
    for (; member && !opens_bracket(member); member = member->next) {
        AUTO_FREE char *key = key_of(member);
        width = MAX(width, strlen(key));
    }
    return width;
}

static void add_nested_blocks(Buffer *out, const cJSON *member, int depth)
{
    const cJSON *body = NULL;
    cJSON_ArrayForEach (body, member) {
        add_margin(out, depth);
        buffer_printf(out, "%s ", member->string);
        add_braces(out, body, depth, true);
        buffer_add_char(out, '\n');
    }
}

static void add_members(Buffer *out, const cJSON *object, int depth, bool is_block)
{
    size_t width = 0;
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, object) {
        width = opens_bracket(member) ? 0 : width ? width : run_width(member);
        if (is_block && is_list_of_objects(member)) {
            add_nested_blocks(out, member, depth);
            continue;
        }
        AUTO_FREE char *key = key_of(member);
        add_margin(out, depth);
        buffer_printf(out, "%-*s = ", (int)width, key);
        add_value(out, member, depth);
        buffer_add_char(out, '\n');
    }
}

void hcl_add_block(Buffer *out, const char *header, const cJSON *body)
{
    buffer_printf(out, "%s%s ", out->size ? "\n" : "", header);
    add_braces(out, body, 0, true);
    buffer_add_char(out, '\n');
}
