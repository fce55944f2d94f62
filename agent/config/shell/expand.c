/* Turns words into values: quotes, variables, substitutions and splitting at blanks. */
#include <ctype.h>
#include <fnmatch.h>

#include "config/shell/shell.h"
#include "config/shell/words.h"

#define FIELD_WORK 48
#define PATTERN_TEXT_LIMIT 512

typedef enum Context {
    CONTEXT_BARE,
    CONTEXT_QUOTED,
    CONTEXT_HEREDOC,
} Context;

typedef struct Expansion {
    Shell *shell;
    StringList *fields; /* NULL keeps everything in one piece */
    Buffer field;
    bool started; /* the field counts even if it is empty */
} Expansion;

static void expand_text(Expansion *expansion, const char *text, const char *end, Context context);

static void end_field(Expansion *expansion)
{
    if ((expansion->started || expansion->field.size > 0) &&
        shell_spend(expansion->shell, FIELD_WORK))
        list_adopt(expansion->fields, buffer_take(&expansion->field));
    expansion->started = false;
}

static void add_value(Expansion *expansion, const char *value, Context context)
{
    if (!shell_spend(expansion->shell, strlen(value)))
        return;
    for (; *value; value++) {
        if (expansion->fields && context == CONTEXT_BARE && strchr(" \t\n", *value))
            end_field(expansion);
        else
            buffer_add_char(&expansion->field, *value);
    }
}

static void add_values(Expansion *expansion, const StringList *values, bool apart, Context context)
{
    if (apart && values->count == 0)
        expansion->started = false;
    for (size_t i = 0; i < values->count; i++) {
        if (i > 0 && apart && expansion->fields)
            end_field(expansion);
        else if (i > 0)
            add_value(expansion, " ", context);
        expansion->started |= context == CONTEXT_QUOTED;
        add_value(expansion, values->items[i], context);
    }
}

static void substitute(Expansion *expansion, const char *text, size_t length, Context context)
{
    AUTO_FREE char *commands = xstrndup(text, length);
    AUTO_BUFFER Buffer output = {0};
    AUTO_SHELL Shell child = shell_fork(expansion->shell, false);
    child.output = &output;
    (void)walk_text(&child, commands, child.origin.line);
    if (child.unset_name)
        text_replace(&expansion->shell->unset_name, child.unset_name);
    while (output.size > 0 && output.data[output.size - 1] == '\n')
        output.data[--output.size] = '\0';
    add_value(expansion, buffer_text(&output), context);
}

/* NULL if it is not set. The caller frees it. */
static char *look_up(Shell *shell, const char *name, size_t index)
{
    static const char *const of_the_machine[] = {"HOSTNAME", "HOME",     "PATH", "PWD",  "RANDOM",
                                                 "SECONDS",  "HOSTTYPE", "UID",  "EUID", "USER"};
    int64_t position = 0;
    if (text_equal(name, "#"))
        return xasprintf("%zu", shell->arguments.count);
    if (text_to_int(name, &position) && position > 0)
        return (size_t)position <= shell->arguments.count
                   ? xstrdup(shell->arguments.items[position - 1])
                   : NULL;
    const Variable *variable = shell_find(shell, name);
    if (variable)
        return index < variable->values.count ? xstrdup(variable->values.items[index]) : NULL;

    bool unknown = shell->has_foreign_variables || script_name_length(name) == 0;
    for (size_t i = 0; i < ARRAY_SIZE(of_the_machine); i++)
        unknown |= text_equal(name, of_the_machine[i]);
    if (!unknown)
        return NULL;
    Buffer value = {0};
    value_add_unknown(&value, name);
    return buffer_take(&value);
}

/* ${value#pattern} and its three kin. Returns false if the result cannot be told. */
static bool trim_pattern(Shell *shell, char *value, const char *operation)
{
    bool from_start = operation[0] == '#', longest = operation[1] == operation[0];
    AUTO_FREE char *pattern = expand_word(shell, operation + (longest ? 2 : 1));
    size_t length = strlen(value);
    if (!value_is_known(value) || !value_is_known(pattern) || length > PATTERN_TEXT_LIMIT ||
        !shell_spend(shell, length * length * (strlen(pattern) + 1) / 16))
        return false;

    for (size_t i = 0; i <= length; i++) {
        size_t cut = longest ? length - i : i;
        AUTO_FREE char *piece = xstrndup(from_start ? value : value + length - cut, cut);
        if (fnmatch(pattern, piece, 0) != 0)
            continue;
        memmove(value, from_start ? value + cut : value, length - cut);
        value[length - cut] = '\0';
        break;
    }
    return true;
}

static void expand_variable(Expansion *expansion, const char *name, size_t index,
                            const char *operation, Context context)
{
    Shell *shell = expansion->shell;
    AUTO_FREE char *value = look_up(shell, name, index);
    bool colon = operation[0] == ':';
    bool missing = colon ? text_is_empty(value) : !value;
    char sign = operation[colon];
    bool has_default = sign == '-' || sign == '=';

    if ((has_default && missing) || (sign == '+' && !missing && value_is_known(value))) {
        const char *word = operation + colon + 1;
        AUTO_FREE char *other = expand_word(shell, word);
        if (sign == '=')
            shell_set(shell, name, other);
        add_value(expansion, other, context);
    } else if (!value || (sign == '+' && missing)) {
        if (sign != '+' && script_name_length(name) > 0)
            text_replace(&shell->unset_name, name);
    } else if (!operation[0] || has_default || sign == '?' ||
               (strchr("#%", operation[0]) && trim_pattern(shell, value, operation))) {
        add_value(expansion, value, context);
    } else {
        value_add_unknown(&expansion->field, name);
    }
}

/* text is what stands between ${ and }, or a bare name. */
static void expand_parameter(Expansion *expansion, const char *text, Context context)
{
    size_t length = script_name_length(text);
    if (length == 0)
        length = isdigit((unsigned char)*text) ? strspn(text, "0123456789") : strnlen(text, 1);
    AUTO_FREE char *name = xstrndup(text, length);
    const char *rest = text + length;
    size_t index = 0;

    if (text_equal(text, "@") || text_equal(text, "*")) {
        add_values(expansion, &expansion->shell->arguments, *text == '@', context);
        return;
    }
    const Variable *array = shell_find(expansion->shell, name);
    if (array && (text_equal(rest, "[@]") || text_equal(rest, "[*]"))) {
        add_values(expansion, &array->values, rest[1] == '@', context);
        return;
    }
    if (rest[0] == '[' && isdigit((unsigned char)rest[1]) && rest[2] == ']') {
        index = (size_t)(rest[1] - '0');
        rest += 3;
    }
    /* ${#name}, ${!name}, and a template's ${!Name} or ${AWS::Region}. */
    if ((*rest && strchr("#!", *text)) || text_after(rest, "::") || *rest == '.')
        value_add_unknown(&expansion->field, text);
    else
        expand_variable(expansion, name, index, rest, context);
}

static void add_ansi_quoted(Expansion *expansion, const char *text, const char *end)
{
    for (; text < end; text++) {
        char c = *text;
        if (c == '\\' && text + 1 < end) {
            c = *++text;
            if (isalnum((unsigned char)c) && c != 'n' && c != 't')
                value_add_unknown(&expansion->field, "escape");
            c = (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c);
        }
        buffer_add_char(&expansion->field, c);
    }
}

static const char *expand_dollar(Expansion *expansion, const char *text, const char *next,
                                 Context context)
{
    size_t length = (size_t)(next - text);
    if (text_after(text, "$((")) {
        value_add_unknown(&expansion->field, "arithmetic");
    } else if (text[1] == '(') {
        substitute(expansion, text + 2, length - 3, context);
    } else if (text[1] == '{') {
        AUTO_FREE char *inside = xstrndup(text + 2, length - 3);
        expand_parameter(expansion, inside, context);
    } else if (length > 1) {
        expansion->started = true;
        add_ansi_quoted(expansion, text + 2, next - 1);
    } else {
        length = script_name_length(text + 1);
        if (length == 0 && text[1] && strchr("0123456789@*#?$!-", text[1]))
            length = 1;
        AUTO_FREE char *name = xstrndup(text + 1, length);
        if (length > 0)
            expand_parameter(expansion, name, context);
        else if (text[1] != '"' || context != CONTEXT_BARE)
            buffer_add_char(&expansion->field, '$');
        next += length;
    }
    return next;
}

static void add_escaped(Expansion *expansion, char c, Context context)
{
    if (c == '\n')
        return;
    if (context != CONTEXT_BARE && !strchr(context == CONTEXT_QUOTED ? "$`\\\"" : "$`\\", c))
        buffer_add_char(&expansion->field, '\\');
    buffer_add_char(&expansion->field, c);
}

static void expand_text(Expansion *expansion, const char *text, const char *end, Context context)
{
    Shell *shell = expansion->shell;
    if (shell->depth++ > 2 * SCRIPT_DEPTH_LIMIT)
        (void)shell_spend(shell, SIZE_MAX);
    while (text < end && shell_spend(shell, 1)) {
        const char *next = script_skip_piece(text, context != CONTEXT_BARE, 0);
        if (!next || next > end) {
            value_add_unknown(&expansion->field, "quotation");
            break;
        }
        size_t length = (size_t)(next - text);
        (void)shell_spend(shell, length);
        if (*text == '$')
            next = expand_dollar(expansion, text, next, context);
        else if (length == 1)
            buffer_add_char(&expansion->field, *text);
        else if (*text == '\\')
            add_escaped(expansion, text[1], context);
        else if (*text == '`')
            substitute(expansion, text + 1, length - 2, context);
        else {
            expansion->started = true;
            if (*text == '"')
                expand_text(expansion, text + 1, next - 1, CONTEXT_QUOTED);
            else
                buffer_append(&expansion->field, text + 1, length - 2);
        }
        text = next;
    }
    shell->depth--;
}

void expand_fields(Shell *shell, const char *word, StringList *ret)
{
    Expansion expansion = {.shell = shell, .fields = ret};
    /* Process substitution and {1..5}. */
    if (text_after(word, "<(") || text_after(word, ">(") || (*word == '{' && strstr(word, "..")))
        value_add_unknown(&expansion.field, "expansion");
    else
        expand_text(&expansion, word, word + strlen(word), CONTEXT_BARE);
    end_field(&expansion);
    buffer_clear(&expansion.field);
}

char *expand_word(Shell *shell, const char *word)
{
    Expansion expansion = {.shell = shell};
    expand_text(&expansion, word, word + strlen(word), CONTEXT_BARE);
    return buffer_take(&expansion.field);
}

char *expand_heredoc(Shell *shell, const Redirect *heredoc)
{
    const char *body = heredoc->body ? heredoc->body : "";
    Expansion expansion = {.shell = shell};
    if (strpbrk(heredoc->word, "'\"\\"))
        add_value(&expansion, body, CONTEXT_HEREDOC);
    else
        expand_text(&expansion, body, body + strlen(body), CONTEXT_HEREDOC);
    return buffer_take(&expansion.field);
}

bool word_is_assignment(const char *word)
{
    size_t length = script_name_length(word);
    return length > 0 && (word[length] == '=' || text_after(word + length, "+="));
}

static void expand_array(Shell *shell, const char *text, StringList *ret)
{
    while (*(text = script_skip_blanks(text))) {
        const char *end = script_skip_word(text, 0);
        if (!end)
            return;
        AUTO_FREE char *word = xstrndup(text, (size_t)(end - text));
        expand_fields(shell, word, ret);
        text = end > text ? end : text + 1;
    }
}

Variable *expand_assignment(Shell *shell, const char *word)
{
    if (!word_is_assignment(word))
        return NULL;
    size_t length = script_name_length(word);
    AUTO_FREE char *name = xstrndup(word, length);
    AUTO_LIST StringList values = {0};
    bool append = word[length] == '+';
    const char *text = strchr(word, '=') + 1;

    if (*text == '(') {
        expand_array(shell, text + 1, &values);
    } else {
        AUTO_FREE char *before = append ? look_up(shell, name, 0) : NULL;
        AUTO_FREE char *value = expand_word(shell, text);
        list_printf(&values, "%s%s", before ? before : "", value);
        (void)shell_spend(shell, before ? strlen(before) : 0);
        append = false;
    }
    Variable *variable = shell_assign(shell, name, append);
    for (size_t i = 0; i < values.count; i++)
        list_add(&variable->values, values.items[i]);
    settings_note_variable(shell, variable);
    return variable;
}
