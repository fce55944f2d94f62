#include "config/mime.h"

#include <ctype.h>
#include <strings.h>

#include "base/spelling.h"

/* Cuts one line off rest, and gives it without the white space at its end. */
static MimeSpan take_line(MimeSpan *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    MimeSpan line = {rest->data, end ? (size_t)(end + 1 - rest->data) : rest->size, rest->line};
    *rest = (MimeSpan){rest->data + line.size, rest->size - line.size, rest->line + 1};
    while (line.size > 0 && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    return line;
}

static MimeSpan unindent(MimeSpan text)
{
    while (text.size > 0 && isspace((unsigned char)*text.data))
        text = (MimeSpan){text.data + 1, text.size - 1, text.line + (*text.data == '\n')};
    return text;
}

bool mime_is_blank(MimeSpan text)
{
    return unindent(text).size == 0;
}

/* A document's first keys look like headers too, when the empty line before them is missing. */
static bool is_header(MimeSpan line)
{
    size_t length = 0;
    while (length < line.size &&
           (isalnum((unsigned char)line.data[length]) || line.data[length] == '-'))
        length++;
    if (length == 0 || length == line.size || line.data[length] != ':')
        return false;
    AUTO_FREE char *name = xstrndup(line.data, length);
    return !spelling_is_listed("apiVersion kind metadata spec version flags sharing data", name);
}

static bool is_continuation(MimeSpan line, const Buffer *header)
{
    if (line.size == 0 || !isblank((unsigned char)*line.data))
        return false;
    MimeSpan text = unindent(line);
    return text_ends_with(header->data, ";") || text_ends_with(header->data, ":") ||
           (memchr(text.data, '=', text.size) && *text.data != '#');
}

/* Takes one header, unfolded, off rest. */
static bool take_header(MimeSpan *rest, Buffer *ret)
{
    MimeSpan after = *rest;
    MimeSpan line = unindent(take_line(&after));
    if (!is_header(line))
        return false;
    do {
        buffer_append(ret, line.data, line.size);
        *rest = after;
        line = take_line(&after);
    } while (is_continuation(line, ret));
    return true;
}

static const char *header_value(const Buffer *header, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(header->data, name, length) != 0 || header->data[length] != ':')
        return NULL;
    return header->data + length + 1;
}

static char *first_token(const char *value)
{
    value += strspn(value, " \t\"");
    return text_lower(xstrndup(value, strcspn(value, "; \t\"")));
}

static char *boundary_of(const char *content_type)
{
    const char *value = strcasestr(content_type, "boundary");
    if (!value)
        return NULL;
    value += strlen("boundary");
    value += strspn(value, " \t");
    if (*value != '=')
        return NULL;
    value += 1 + strspn(value + 1, " \t");
    if (*value == '"')
        return xstrndup(value + 1, strcspn(value + 1, "\""));
    return text_trim(xstrndup(value, strcspn(value, ";")));
}

static void take_headers(MimeSpan *rest, MimeEntity *entity)
{
    for (;;) {
        AUTO_BUFFER Buffer header = {0};
        if (!take_header(rest, &header))
            return;
        const char *type = header_value(&header, "Content-Type");
        const char *encoding = header_value(&header, "Content-Transfer-Encoding");
        if (type && !entity->type) {
            entity->type = first_token(type);
            entity->boundary = boundary_of(type);
        }
        if (encoding && !entity->encoding)
            entity->encoding = first_token(encoding);
    }
}

bool mime_is_message(MimeSpan text)
{
    /* The keys of a template look like headers too, but the message in it is indented. */
    for (text = unindent(text); text.size > 0 && !isblank((unsigned char)*text.data);) {
        AUTO_BUFFER Buffer header = {0};
        if (!take_header(&text, &header))
            return false;
        if (header_value(&header, "Content-Type") || header_value(&header, "MIME-Version"))
            return true;
    }
    return false;
}

MimeEntity mime_read_entity(MimeSpan text)
{
    /* A stray empty line may stand before the headers, or among them. */
    MimeEntity entity = {0};
    do {
        if (mime_is_message(text))
            text = unindent(text);
        take_headers(&text, &entity);
    } while (!entity.type && mime_is_message(text));

    MimeSpan after = text;
    entity.body = take_line(&after).size == 0 ? after : text;
    return entity;
}

void mime_entity_clear(MimeEntity *entity)
{
    free(entity->type);
    free(entity->boundary);
    free(entity->encoding);
    *entity = (MimeEntity){0};
}

static MimeDelimiter delimiter_of(MimeSpan line, const char *boundary, size_t length)
{
    if (line.size < length + 2 || memcmp(line.data, "--", 2) != 0 ||
        memcmp(line.data + 2, boundary, length) != 0)
        return MIME_NO_DELIMITER;
    if (line.size == length + 2)
        return MIME_NEXT_PART;
    bool closes = line.size == length + 4 && memcmp(line.data + length + 2, "--", 2) == 0;
    return closes ? MIME_LAST_DELIMITER : MIME_NO_DELIMITER;
}

MimeDelimiter mime_cut(MimeSpan *rest, const char *boundary, MimeSpan *ret)
{
    size_t length = strlen(boundary);
    *ret = *rest;
    while (rest->size > 0) {
        MimeSpan line = take_line(rest);
        MimeDelimiter delimiter = delimiter_of(line, boundary, length);
        if (delimiter != MIME_NO_DELIMITER) {
            ret->size = (size_t)(line.data - ret->data);
            return delimiter;
        }
    }
    return MIME_NO_DELIMITER;
}

int mime_find_indented_delimiter(MimeSpan text, const char *boundary)
{
    size_t length = strlen(boundary);
    while (text.size > 0) {
        MimeSpan line = take_line(&text);
        MimeSpan bare = unindent(line);
        if (bare.size < line.size && delimiter_of(bare, boundary, length) != MIME_NO_DELIMITER)
            return line.line;
    }
    return 0;
}
