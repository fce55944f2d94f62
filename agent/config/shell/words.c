#include "config/shell/words.h"

#include <ctype.h>

#include "config/shell/syntax.h"

/* Shell words nest, so these functions call each other; SCRIPT_DEPTH_LIMIT bounds them. */

static const char *skip_until(const char *text, char closer, bool in_quotes, int depth)
{
    while (text && *text && *text != closer)
        text = script_skip_piece(text, in_quotes, depth + 1);
    return text && *text ? text + 1 : NULL;
}

static const char *skip_escaped_until(const char *text, char closer)
{
    while (*text && *text != closer)
        text += text[0] == '\\' && text[1] ? 2 : 1;
    return *text ? text + 1 : NULL;
}

const char *script_skip_parentheses(const char *text, int depth)
{
    size_t open = 0;
    while (text && *text) {
        if (*text == '(')
            open++;
        if (*text == ')' && --open == 0)
            return text + 1;
        if (isspace((unsigned char)text[0]) && text[1] == '#')
            text = strchrnul(text + 1, '\n');
        else
            text = script_skip_piece(text, false, depth + 1);
    }
    return NULL;
}

const char *script_skip_piece(const char *text, bool in_quotes, int depth)
{
    if (depth > SCRIPT_DEPTH_LIMIT)
        return NULL;
    if (text[0] == '\\')
        return text[1] ? text + 2 : text + 1;
    if (text[0] == '`')
        return skip_escaped_until(text + 1, '`');
    if (text_after(text, "$(("))
        return script_skip_parentheses(text + 1, depth);
    if (text_after(text, "$("))
        return syntax_skip_commands(text + 2, depth + 1);
    if (text_after(text, "${"))
        return skip_until(text + 2, '}', in_quotes, depth);
    if (in_quotes)
        return text + 1;
    if (text_after(text, "$'"))
        return skip_escaped_until(text + 2, '\'');
    if (text[0] == '"')
        return skip_until(text + 1, '"', true, depth);
    if (text[0] != '\'')
        return text + 1;
    const char *closer = strchr(text + 1, '\'');
    return closer ? closer + 1 : NULL;
}

const char *script_skip_word(const char *text, int depth)
{
    const char *start = text;
    while (text && *text) {
        if (text_after(text, "<(") || text_after(text, ">("))
            text = syntax_skip_commands(text + 2, depth + 1);
        else if (*text == '(' && text > start && text[-1] == '=')
            text = script_skip_parentheses(text, depth);
        else if (strchr(" \t\n;&|()<>", *text))
            break;
        else
            text = script_skip_piece(text, false, depth);
    }
    return text;
}

const char *script_skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t' || text_after(text, "\\\n"))
        text += *text == '\\' ? 2 : 1;
    return *text == '#' ? strchrnul(text, '\n') : text;
}

size_t script_name_length(const char *text)
{
    size_t length = 0;
    if (isdigit((unsigned char)text[0]))
        return 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}
