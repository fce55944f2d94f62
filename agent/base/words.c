#include "base/words.h"

#define BLANKS " \t\r\n"

static const char *read_word(const char *text, Buffer *word)
{
    char quote = 0;
    for (; *text && (quote || !strchr(BLANKS, *text)); text++) {
        if (*text == '\\') {
            if (text[1])
                buffer_add_char(word, *++text);
        } else if (*text == quote) {
            quote = 0;
        } else if (!quote && (*text == '"' || *text == '\'')) {
            quote = *text;
        } else {
            buffer_add_char(word, *text);
        }
    }
    return text;
}

void words_split(StringList *list, const char *text)
{
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
        Buffer word = {0};
        text = read_word(text, &word);
        list_adopt(list, buffer_take(&word));
    }
}

char *words_quote(const char *word)
{
    if (*word && !strpbrk(word, BLANKS "\"'\\"))
        return xstrdup(word);

    Buffer quoted = {0};
    buffer_add_char(&quoted, '"');
    for (; *word; word++) {
        if (*word == '"' || *word == '\\')
            buffer_add_char(&quoted, '\\');
        buffer_add_char(&quoted, *word);
    }
    buffer_add_char(&quoted, '"');
    return buffer_take(&quoted);
}

char *words_quote_for_shell(const char *word)
{
    Buffer quoted = {0};
    buffer_add_char(&quoted, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add(&quoted, "'\\''");
        else
            buffer_add_char(&quoted, *word);
    }
    buffer_add_char(&quoted, '\'');
    return buffer_take(&quoted);
}
