/* The commands that a shell answers itself. */
#include "config/shell/shell.h"
#include "config/shell/words.h"

static Outcome outcome_of(bool success)
{
    return success ? OUTCOME_SUCCESS : OUTCOME_FAILURE;
}

static Outcome follow_true(Shell *shell, const Call *call)
{
    (void)shell;
    return outcome_of(!text_equal(call->words[0], "false"));
}

static Outcome follow_cd(Shell *shell, const Call *call)
{
    effects_note_call(shell, call);
    return OUTCOME_SUCCESS;
}

/* Comparisons of known text are decided: a rendered template leaves many of them. */
static Outcome follow_test(Shell *shell, const Call *call)
{
    (void)shell;
    char **words = call->words + 1;
    size_t count = call->count - 1;
    if (call->words[0][0] == '[' && count > 0)
        count--;
    for (size_t i = 0; i < count; i++) {
        if (!value_is_known(words[i]) || strpbrk(words[i], "*?["))
            return OUTCOME_UNKNOWN;
    }
    if (count == 2 && (text_equal(words[0], "-z") || text_equal(words[0], "-n")))
        return outcome_of(text_is_empty(words[1]) == (words[0][1] == 'z'));
    if (count == 3 && (text_equal(words[1], "=") || text_equal(words[1], "==")))
        return outcome_of(text_equal(words[0], words[2]));
    if (count == 3 && text_equal(words[1], "!="))
        return outcome_of(!text_equal(words[0], words[2]));
    return OUTCOME_UNKNOWN;
}

static Outcome follow_exit(Shell *shell, const Call *call)
{
    shell->flow = text_equal(call->words[0], "exit") ? FLOW_EXIT : FLOW_RETURN;
    return call->count == 1 || text_equal(call->words[1], "0") ? OUTCOME_SUCCESS : OUTCOME_UNKNOWN;
}

static Outcome follow_set(Shell *shell, const Call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const char *word = call->words[i];
        if (text_equal(word, "--")) {
            list_clear(&shell->arguments);
            while (++i < call->count)
                list_add(&shell->arguments, call->words[i]);
        } else if ((*word == '-' || *word == '+') && strchr(word, 'a')) {
            shell->exports_all = *word == '-';
        } else if (text_equal(word, "allexport")) {
            shell->exports_all = call->words[i - 1][0] == '-';
        }
    }
    return OUTCOME_SUCCESS;
}

static Outcome follow_shift(Shell *shell, const Call *call)
{
    int64_t count = 1;
    if (call->count > 1 && !text_to_int(call->words[1], &count))
        return OUTCOME_UNKNOWN;
    AUTO_LIST StringList before = shell->arguments;
    shell->arguments = (StringList){0};
    for (size_t i = (size_t)count; i < before.count; i++) {
        if (shell_spend(shell, strlen(before.items[i]) + 8))
            list_add(&shell->arguments, before.items[i]);
    }
    return OUTCOME_SUCCESS;
}

static Outcome follow_unset(Shell *shell, const Call *call)
{
    for (size_t i = 1; i < call->count; i++)
        shell_assign(shell, call->words[i], false)->exported = false;
    return OUTCOME_SUCCESS;
}

static Outcome follow_read(Shell *shell, const Call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        AUTO_BUFFER Buffer value = {0};
        value_add_unknown(&value, call->words[i]);
        if (script_name_length(call->words[i]) > 0)
            shell_set(shell, call->words[i], value.data);
    }
    return OUTCOME_UNKNOWN;
}

static char *join_words(const Call *call, size_t first)
{
    return list_join(&(StringList){call->words + first, call->count - first}, " ");
}

static Outcome follow_eval(Shell *shell, const Call *call)
{
    AUTO_FREE char *text = join_words(call, 1);
    shell->has_foreign_variables |= text_after(text, UNKNOWN_OPEN) != NULL;
    return walk_text(shell, text, shell->origin.line);
}

static Outcome follow_source(Shell *shell, const Call *call)
{
    if (call->count < 2)
        return OUTCOME_FAILURE;
    const ScriptFile *file = files_find(shell, call->words[1]);
    if (!file || !value_is_known(buffer_text(&file->text))) {
        shell->has_foreign_variables = true;
        if (shell->fixed_line)
            shell_lost(shell, "what bootstrap.sh takes from %s", call->words[1]);
        else
            shell_leave_behind(shell, "the sourced file %s", call->words[1]);
    }
    if (!file)
        return OUTCOME_UNKNOWN;
    AUTO_FREE char *text = xstrdup(buffer_text(&file->text));
    Outcome outcome = walk_text(shell, text, file->origin.line);
    if (shell->flow == FLOW_RETURN)
        shell->flow = FLOW_ON;
    return outcome;
}

/* Prints up to a conversion, if there is one, and returns where it stopped. */
static const char *print_escaped(Shell *shell, const char *text, bool stop_at_percent)
{
    AUTO_BUFFER Buffer plain = {0};
    for (; *text && !(stop_at_percent && *text == '%'); text++) {
        if (*text != '\\' || !text[1]) {
            buffer_add_char(&plain, *text);
            continue;
        }
        static const char letters[] = "nt\\\"", meanings[] = "\n\t\\\"";
        const char *letter = strchr(letters, *++text);
        if (letter)
            buffer_add_char(&plain, meanings[letter - letters]);
        else
            value_add_unknown(&plain, "escape");
    }
    shell_print(shell, buffer_text(&plain));
    return text;
}

static Outcome follow_echo(Shell *shell, const Call *call)
{
    bool newline = true, escapes = false;
    size_t first = 1;
    for (; first < call->count; first++) {
        const char *flags = text_after(call->words[first], "-");
        if (text_is_empty(flags) || flags[strspn(flags, "neE")])
            break;
        newline &= !strchr(flags, 'n');
        escapes |= strchr(flags, 'e') != NULL;
    }
    AUTO_FREE char *text = join_words(call, first);
    if (escapes)
        (void)print_escaped(shell, text, false);
    else
        shell_print(shell, text);
    shell_print(shell, newline ? "\n" : "");
    return OUTCOME_SUCCESS;
}

static Outcome follow_printf(Shell *shell, const Call *call)
{
    size_t next = call->count > 1 && text_equal(call->words[1], "--") ? 2 : 1;
    if (next >= call->count)
        return OUTCOME_FAILURE;
    const char *format = call->words[next++];
    if (text_equal(format, "-v"))
        return follow_read(shell, call);

    size_t round_start = 0;
    do {
        round_start = next;
        for (const char *at = format; *(at = print_escaped(shell, at, true)); at += at[1] ? 2 : 1) {
            const char *value = at[1] != '%' && next < call->count ? call->words[next++] : "";
            if (at[1] == '%')
                shell_print(shell, "%");
            else if (at[1] == 's' || at[1] == 'd')
                shell_print(shell, value);
            else
                shell_print_unknown(shell, "printf");
        }
    } while (next < call->count && next > round_start && shell_spend(shell, strlen(format)));
    return OUTCOME_SUCCESS;
}

bool builtin_follow(Shell *shell, const Call *call, Outcome *ret)
{
    static const struct {
        const char *name;
        Outcome (*follow)(Shell *shell, const Call *call);
    } builtins[] = {
        {":", follow_true},        {"true", follow_true},    {"false", follow_true},
        {"cd", follow_cd},         {"wait", follow_true},    {"umask", follow_true},
        {"trap", follow_true},     {"shopt", follow_true},   {"break", follow_true},
        {"continue", follow_true}, {"[", follow_test},       {"[[", follow_test},
        {"test", follow_test},     {"exit", follow_exit},    {"return", follow_exit},
        {"set", follow_set},       {"shift", follow_shift},  {"unset", follow_unset},
        {"read", follow_read},     {"mapfile", follow_read}, {"readarray", follow_read},
        {"let", follow_read},      {"eval", follow_eval},    {".", follow_source},
        {"source", follow_source}, {"echo", follow_echo},    {"printf", follow_printf},
    };
    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
        if (text_equal(builtins[i].name, call->words[0])) {
            *ret = builtins[i].follow(shell, call);
            return true;
        }
    }
    return false;
}
