#include "format/json_text.h"

#include <ctype.h>

#include "base/text.h"
#include "base/utf8.h"

#define BLANKS " \t\r\n"
#define REPLACEMENT_CHARACTER 0xfffdUL

/* The half of a UTF-16 pair that text starts with as an escape, if it is in the given range. */
static unsigned long surrogate_at(const char *text, unsigned long range)
{
    char digits[5] = {0};
    if (!text_after(text, "\\u"))
        return 0;
    memcpy(digits, text + 2, strnlen(text + 2, 4));
    unsigned long unit = strtoul(digits, NULL, 16);
    return (unit & 0xfc00) == range ? unit : 0;
}

static const char *copy_escape(const char *text, Buffer *out)
{
    unsigned long high = surrogate_at(text, 0xd800);
    unsigned long low = high ? surrogate_at(text + 6, 0xdc00) : 0;
    if (!high && !surrogate_at(text, 0xdc00)) {
        size_t length = strnlen(text, 2);
        buffer_append(out, text, length);
        return text + length;
    }
    /* Go, and so nodeadm, replaces a half that stands alone. */
    buffer_printf(out, "\\U%08lx",
                  low ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : REPLACEMENT_CHARACTER);
    return text + (low ? 12 : 6);
}

/* Escapes what YAML takes for a line break or a control character. */
static const char *copy_character(const char *text, Buffer *out)
{
    static const unsigned char lead_bits[] = {0, 0x7f, 0x1f, 0x0f, 0x07};
    size_t length = utf8_character_length(text);
    unsigned long code = (unsigned char)*text & lead_bits[length];
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)text[i] & 0x3f);
    length += length == 0;
    if ((code >= 0x7f && code <= 0x9f) || code == 0x2028 || code == 0x2029 || code == 0xfffe ||
        code == 0xffff)
        buffer_printf(out, "\\u%04lx", code);
    else
        buffer_append(out, text, length);
    return text + length;
}

static const char *copy_string(const char *text, Buffer *out)
{
    buffer_add_char(out, *text++);
    while (*text && *text != '"')
        text = *text == '\\' ? copy_escape(text, out) : copy_character(text, out);
    if (!*text)
        return text;
    buffer_add_char(out, *text++);

    /* YAML wants a key's colon on the key's line. */
    size_t gap = strspn(text, BLANKS);
    if (text[gap] != ':')
        return text;
    buffer_add_char(out, ':');
    for (size_t i = 0; i < gap; i++)
        buffer_add_char(out, text[i] == '\n' ? '\n' : ' ');
    return text + gap + 1;
}

char *json_text_as_yaml(const char *text)
{
    AUTO_BUFFER Buffer out = {0};
    if (text[strspn(text, BLANKS "-")] != '{')
        return NULL;
    while (*text) {
        if (*text == '"') {
            text = copy_string(text, &out);
            continue;
        }
        if (!isalnum((unsigned char)*text) && !strchr(BLANKS "{}[],+-.", *text))
            return NULL;
        buffer_add(&out, *text == '\t' ? " " : (char[]){*text, '\0'});
        text++;
    }
    return buffer_take(&out);
}
