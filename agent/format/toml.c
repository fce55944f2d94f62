#include "format/toml.h"

#include <ctype.h>
#include <regex.h>

#include "format/json_index.h"

#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define DIGITS "[0-9](_?[0-9])*"
#define DATE "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
#define TIME "([01][0-9]|2[0-3]):[0-5][0-9]:([0-5][0-9]|60)(\\.[0-9]+)?"

static const char number_or_date[] =
    "^([+-]?((0|[1-9](_?[0-9])*)(\\." DIGITS ")?([eE][+-]?" DIGITS ")?|inf|nan)"
    "|0x[0-9a-fA-F](_?[0-9a-fA-F])*|0o[0-7](_?[0-7])*|0b[01](_?[01])*"
    "|" DATE "([Tt ]" TIME "([Zz]|[+-][0-9]{2}:[0-9]{2})?)?|" TIME ")$";

/* How a table or array came to be decides who may add to it. Kept in the node's valueint. */
typedef enum Made {
    MADE_AS_VALUE,
    MADE_AS_PARENT,
    MADE_BY_HEADER,
    MADE_BY_DOTS,
} Made;

typedef struct Parser {
    const char *at;
    regex_t scalar;
    bool has_scalar; /* compiling it takes longer than reading most texts */
    JsonIndex index;
    Error *err;
} Parser;

static int parse_value(Parser *p, size_t depth, cJSON **ret);

static int fail(Parser *p, const char *what)
{
    return error_set(p->err, -EINVAL, "%s", what);
}

static bool take(Parser *p, const char *token)
{
    const char *rest = text_after(p->at, token);
    if (rest)
        p->at = rest;
    return rest != NULL;
}

static void skip_blanks(Parser *p)
{
    p->at += strspn(p->at, " \t");
}

static bool take_newline(Parser *p)
{
    return take(p, "\n") || take(p, "\r\n");
}

/* Returns whether the line ended there. */
static bool skip_line_end(Parser *p)
{
    skip_blanks(p);
    if (*p->at == '#')
        p->at += strcspn(p->at, "\r\n");
    return take_newline(p);
}

static void skip_empty_lines(Parser *p)
{
    while (skip_line_end(p))
        continue;
}

static int parse_code_point(Parser *p, size_t digits, Buffer *out)
{
    char hex[9] = {0};
    memcpy(hex, p->at, strnlen(p->at, digits));
    unsigned long code = strtoul(hex, NULL, 16);
    if (strspn(hex, "0123456789abcdefABCDEF") != digits || code == 0 || code > 0x10ffff ||
        (code >= 0xd800 && code <= 0xdfff))
        return fail(p, "a \\u escape names no character that a setting can hold");
    p->at += digits;

    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_char(out, (char)(lead[more] | code >> (6 * more)));
    while (more-- > 0)
        buffer_add_char(out, (char)(0x80 | ((code >> (6 * more)) & 0x3f)));
    return 0;
}

static int parse_escape(Parser *p, bool multiline, Buffer *out)
{
    static const char letters[] = "btnfr\"\\";
    const char *letter = *p->at ? strchr(letters, *p->at) : NULL;
    if (letter) {
        buffer_add_char(out, "\b\t\n\f\r\"\\"[letter - letters]);
        p->at++;
        return 0;
    }
    if (take(p, "u"))
        return parse_code_point(p, 4, out);
    if (take(p, "U"))
        return parse_code_point(p, 8, out);

    skip_blanks(p);
    if (!multiline || !take_newline(p))
        return fail(p, "a backslash starts no known escape");
    p->at += strspn(p->at, " \t\r\n");
    return 0;
}

static int parse_string(Parser *p, bool allow_multiline, Buffer *out)
{
    const char quote[] = {*p->at, '\0'};
    const char *start = p->at;
    bool multiline = allow_multiline && (take(p, "\"\"\"") || take(p, "'''"));
    if (multiline)
        (void)take_newline(p);
    else
        p->at++;

    for (;;) {
        if (!multiline && take(p, quote))
            return 0;
        size_t quotes = strspn(p->at, quote);
        if (quotes >= 3) {
            /* Up to two quotes may stand just inside the closing three. */
            size_t inside = quotes > 5 ? 2 : quotes - 3;
            buffer_append(out, p->at, inside);
            p->at += inside + 3;
            return 0;
        }
        if (multiline && take_newline(p)) {
            buffer_add_char(out, '\n');
        } else if (*quote == '"' && take(p, "\\")) {
            if (parse_escape(p, multiline, out) < 0)
                return error_code(p->err);
        } else if (*p->at == '\t' || !iscntrl((unsigned char)*p->at)) {
            buffer_add_char(out, *p->at++);
        } else if (strchr("\r\n", *p->at)) {
            p->at = start;
            return fail(p, "a string has no closing quote");
        } else {
            return fail(p, "a string holds a control character");
        }
    }
}

static int parse_key(Parser *p, size_t depth, StringList *ret)
{
    do {
        AUTO_BUFFER Buffer part = {0};
        skip_blanks(p);
        size_t bare = strspn(p->at, BARE_KEY);
        if (bare > 0) {
            buffer_append(&part, p->at, bare);
            p->at += bare;
        } else if (*p->at != '"' && *p->at != '\'') {
            return fail(p, "a key is missing");
        } else if (parse_string(p, false, &part) < 0) {
            return error_code(p->err);
        }
        list_adopt(ret, buffer_take(&part));
        if (depth + ret->count > TOML_DEPTH_LIMIT)
            return fail(p, "keys are nested too deeply");
        skip_blanks(p);
    } while (take(p, "."));
    return 0;
}

static int fail_repeated(Parser *p, const char *key)
{
    return error_set(p->err, -EINVAL, "'%.100s' is defined twice", key);
}

static cJSON *add_child(Parser *p, cJSON *table, const char *key, cJSON *child, Made made)
{
    child->valueint = (int)made;
    return json_index_set(&p->index, table, key, child);
}

static int parse_pair(Parser *p, cJSON *table, size_t depth)
{
    AUTO_LIST StringList key = {0};
    if (parse_key(p, depth, &key) < 0)
        return error_code(p->err);
    if (!take(p, "="))
        return fail(p, "a '=' is missing after the key");

    for (size_t i = 0; i + 1 < key.count; i++) {
        cJSON *child = json_index_find(&p->index, table, key.items[i]);
        if (!child)
            child = add_child(p, table, key.items[i], cJSON_CreateObject(), MADE_BY_DOTS);
        if (!cJSON_IsObject(child) ||
            (child->valueint != MADE_BY_DOTS && child->valueint != MADE_AS_PARENT))
            return fail_repeated(p, key.items[i]);
        child->valueint = MADE_BY_DOTS;
        table = child;
    }
    const char *name = key.items[key.count - 1];
    if (json_index_find(&p->index, table, name))
        return fail_repeated(p, name);

    AUTO_JSON cJSON *value = NULL;
    if (parse_value(p, depth + key.count, &value) < 0)
        return error_code(p->err);
    (void)json_index_set(&p->index, table, name, TAKE(value));
    return 0;
}

static int parse_array(Parser *p, cJSON *array, size_t depth)
{
    for (bool more = true;;) {
        skip_empty_lines(p);
        if (take(p, "]"))
            return 0;
        if (!more)
            return fail(p, "a ',' or ']' is missing");

        AUTO_JSON cJSON *item = NULL;
        if (parse_value(p, depth + 1, &item) < 0)
            return error_code(p->err);
        cJSON_AddItemToArray(array, TAKE(item));
        skip_empty_lines(p);
        more = take(p, ",");
    }
}

static int parse_inline_table(Parser *p, cJSON *table, size_t depth)
{
    skip_blanks(p);
    if (take(p, "}"))
        return 0;
    do {
        if (parse_pair(p, table, depth) < 0)
            return error_code(p->err);
        skip_blanks(p);
    } while (take(p, ","));
    return take(p, "}") ? 0 : fail(p, "a ',' or '}' is missing");
}

static bool is_number_or_date(Parser *p, const char *word)
{
    if (*word && !word[strspn(word, "0123456789")])
        return *word != '0' || !word[1];
    if (!p->has_scalar)
        p->has_scalar = regcomp(&p->scalar, number_or_date, REG_EXTENDED | REG_NOSUB) == 0;
    return p->has_scalar && regexec(&p->scalar, word, 0, NULL, 0) == 0;
}

static int parse_scalar(Parser *p, cJSON **ret)
{
    AUTO_FREE char *word = text_trim(xstrndup(p->at, strcspn(p->at, ",]}#\r\n")));
    if (text_equal(word, "true") || text_equal(word, "false"))
        *ret = cJSON_CreateBool(word[0] == 't');
    else if (is_number_or_date(p, word))
        *ret = cJSON_CreateRaw(word);
    else
        return fail(p, *word ? "a value is no number, boolean or date, and has no quotes"
                             : "a value is missing");
    p->at += strlen(word);
    return 0;
}

/* ret is the caller's to free, also after a failure. */
static int parse_value(Parser *p, size_t depth, cJSON **ret)
{
    if (depth > TOML_DEPTH_LIMIT)
        return fail(p, "values are nested too deeply");
    skip_blanks(p);
    if (take(p, "["))
        return parse_array(p, *ret = cJSON_CreateArray(), depth);
    if (take(p, "{"))
        return parse_inline_table(p, *ret = cJSON_CreateObject(), depth);
    if (*p->at != '"' && *p->at != '\'')
        return parse_scalar(p, ret);

    AUTO_BUFFER Buffer text = {0};
    if (parse_string(p, true, &text) < 0)
        return error_code(p->err);
    *ret = cJSON_CreateString(buffer_text(&text));
    return 0;
}

static int parse_header(Parser *p, cJSON *root, cJSON **ret_table, size_t *ret_depth)
{
    bool repeats = take(p, "[");
    AUTO_LIST StringList key = {0};
    if (parse_key(p, 0, &key) < 0)
        return error_code(p->err);
    if (!take(p, repeats ? "]]" : "]"))
        return fail(p, "a table's header has no closing ']'");

    cJSON *table = root;
    for (size_t i = 0; i < key.count; i++) {
        bool last = i + 1 == key.count;
        cJSON *child = json_index_find(&p->index, table, key.items[i]);
        if (!child) {
            child = last && repeats ? cJSON_CreateArray() : cJSON_CreateObject();
            add_child(p, table, key.items[i], child, MADE_AS_PARENT);
        }
        bool array = cJSON_IsArray(child);
        if ((!array && !cJSON_IsObject(child)) || child->valueint == MADE_AS_VALUE ||
            (last && (array != repeats || child->valueint != MADE_AS_PARENT)))
            return fail_repeated(p, key.items[i]);
        if (last && repeats)
            cJSON_AddItemToArray(child, cJSON_CreateObject());
        /* cJSON keeps a list's last item before its first. */
        table = array ? child->child->prev : child;
    }
    table->valueint = MADE_BY_HEADER;
    *ret_table = table;
    *ret_depth = key.count;
    return 0;
}

static int parse_document(Parser *p, cJSON *root)
{
    cJSON *table = root;
    size_t depth = 0;

    (void)take(p, "\xef\xbb\xbf");
    for (skip_empty_lines(p); *p->at; skip_empty_lines(p)) {
        int r = take(p, "[") ? parse_header(p, root, &table, &depth) : parse_pair(p, table, depth);
        if (r < 0)
            return r;
        if (!skip_line_end(p) && *p->at)
            return fail(p, "more follows where the line should end");
    }
    return 0;
}

int toml_parse(const char *text, cJSON **ret, int *ret_line, Error *err)
{
    Parser p = {.at = text, .err = err};
    AUTO_JSON cJSON *root = cJSON_CreateObject();
    int r = 0;

    if (strlen(text) > TOML_SIZE_LIMIT)
        r = error_set(err, -EINVAL, "it is larger than %zu KiB", TOML_SIZE_LIMIT >> 10);
    else
        r = parse_document(&p, root);
    json_index_clear(&p.index);
    if (p.has_scalar)
        regfree(&p.scalar);
    if (r == 0) {
        *ret = TAKE(root);
    } else if (ret_line) {
        *ret_line = 1;
        for (const char *c = text; c < p.at; c++)
            *ret_line += *c == '\n';
    }
    return r;
}

static void format_string(Buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text))
            buffer_printf(out, "\\u%04x", *text);
        else
            buffer_printf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    }
    buffer_add_char(out, '"');
}

static void format_key(Buffer *out, const char *key)
{
    if (*key && !key[strspn(key, BARE_KEY)])
        buffer_add(out, key);
    else
        format_string(out, key);
}

static void format_value(Buffer *out, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        format_string(out, value->valuestring);
    } else if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        bool table = cJSON_IsObject(value);
        buffer_add_char(out, table ? '{' : '[');
        for (const cJSON *item = value->child; item; item = item->next) {
            if (table) {
                format_key(out, item->string);
                buffer_add(out, " = ");
            }
            format_value(out, item);
            buffer_add(out, item->next ? ", " : "");
        }
        buffer_add_char(out, table ? '}' : ']');
    } else {
        AUTO_FREE char *text = json_compact(value);
        buffer_add(out, text);
    }
}

static bool is_array_of_tables(const cJSON *value)
{
    if (!cJSON_IsArray(value) || !value->child)
        return false;
    for (const cJSON *item = value->child; item; item = item->next) {
        if (!cJSON_IsObject(item))
            return false;
    }
    return true;
}

static void format_table(Buffer *out, const char *path, const cJSON *table, bool repeats)
{
    AUTO_BUFFER Buffer pairs = {0};
    for (const cJSON *item = table->child; item; item = item->next) {
        if (cJSON_IsObject(item) || is_array_of_tables(item))
            continue;
        format_key(&pairs, item->string);
        buffer_add(&pairs, " = ");
        format_value(&pairs, item);
        buffer_add_char(&pairs, '\n');
    }
    if (*path && (repeats || pairs.size > 0 || !table->child))
        buffer_printf(out, repeats ? "%s[[%s]]\n" : "%s[%s]\n", out->size ? "\n" : "", path);
    buffer_add(out, buffer_text(&pairs));

    for (const cJSON *item = table->child; item; item = item->next) {
        AUTO_BUFFER Buffer below = {0};
        buffer_printf(&below, "%s%s", path, *path ? "." : "");
        format_key(&below, item->string);
        if (cJSON_IsObject(item))
            format_table(out, below.data, item, false);
        for (const cJSON *row = is_array_of_tables(item) ? item->child : NULL; row; row = row->next)
            format_table(out, below.data, row, true);
    }
}

char *toml_format(const cJSON *table)
{
    Buffer out = {0};
    format_table(&out, "", table, false);
    return buffer_take(&out);
}
