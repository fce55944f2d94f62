#include "base/text.h"

#include <ctype.h>
#include <errno.h>

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    if (!text)
        return false;
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

char *text_trim(char *text)
{
    const char *start = text;
    while (isspace((unsigned char)*start))
        start++;
    size_t length = strlen(start);
    while (length > 0 && isspace((unsigned char)start[length - 1]))
        length--;
    memmove(text, start, length);
    text[length] = '\0';
    return text;
}

char *text_one_line(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        if (*in != ' ' && !iscntrl((unsigned char)*in))
            *out++ = *in;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    }
    *out = '\0';
    return text_trim(text);
}

char *text_lower(char *text)
{
    for (char *c = text; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

void text_default(char **slot, const char *value)
{
    if (!*slot)
        *slot = xstrdup(value);
}

void text_replace(char **slot, const char *value)
{
    char *copy = xstrdup(value);
    free(*slot);
    *slot = copy;
}

bool text_to_int(const char *text, int64_t *ret)
{
    if (text_is_empty(text) || isspace((unsigned char)*text))
        return false;

    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (*end || errno)
        return false;
    *ret = value;
    return true;
}

void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    size_t needed = buffer->size + size + 1;

    if (needed > buffer->capacity) {
        buffer->capacity = needed > buffer->capacity * 2 ? needed : buffer->capacity * 2;
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_add_char(Buffer *buffer, char c)
{
    buffer_append(buffer, &c, 1);
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    buffer_add(buffer, text);
}

const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(Buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (Buffer){0};
    return text;
}

void buffer_clear(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}

void list_adopt(StringList *list, char *text)
{
    /* As in array_append, but with one more slot for the final NULL. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = xrealloc(list->items, (list->count * 2 + 2) * sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void list_add(StringList *list, const char *text)
{
    list_adopt(list, xstrdup(text));
}

void list_printf(StringList *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    list_adopt(list, xvasprintf(format, args));
    va_end(args);
}

bool list_contains(const StringList *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i], text))
            return true;
    }
    return false;
}

void list_split(StringList *list, const char *text, const char *separators)
{
    while (!text_is_empty(text)) {
        size_t length = strcspn(text, separators);
        if (length > 0)
            list_adopt(list, xstrndup(text, length));
        text += length + strspn(text + length, separators);
    }
}

char *list_join(const StringList *list, const char *separator)
{
    Buffer joined = {0};

    for (size_t i = 0; i < list->count; i++) {
        buffer_add(&joined, i > 0 ? separator : "");
        buffer_add(&joined, list->items[i]);
    }
    return buffer_take(&joined);
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void list_sort(StringList *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(char *), compare_items);
}

void list_clear(StringList *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (StringList){0};
}
