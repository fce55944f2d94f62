#include "config/shell/shell.h"

#include <ctype.h>

#define SOURCE_LENGTH_LIMIT 200
#define WARNING_LIMIT 200
/* About what the allocator needs for one more string in a list. */
#define ITEM_WORK 48

void shell_clear(Shell *shell)
{
    for (size_t i = 0; i < shell->variable_count; i++) {
        free(shell->variables[i].name);
        list_clear(&shell->variables[i].values);
    }
    free(shell->variables);
    free((void *)shell->functions);
    free(shell->unset_name);
    list_clear(&shell->arguments);
}

static void copy_list(Shell *shell, StringList *to, const StringList *from)
{
    for (size_t i = 0; i < from->count && shell_spend(shell, strlen(from->items[i]) / 8 + 8); i++)
        list_add(to, from->items[i]);
}

Shell shell_fork(Shell *parent, bool only_exported)
{
    Shell child = *parent;
    child.variables = NULL;
    child.functions = NULL;
    child.variable_count = child.function_count = 0;
    child.arguments = (StringList){0};
    child.unset_name = NULL;

    for (size_t i = 0; i < parent->variable_count && shell_spend(parent, ITEM_WORK); i++) {
        const Variable *from = &parent->variables[i];
        if (only_exported && !from->exported)
            continue;
        Variable *to = ARRAY_APPEND(child.variables, child.variable_count);
        *to = (Variable){xstrdup(from->name), {0}, from->exported, from->doubt};
        copy_list(parent, &to->values, &from->values);
    }
    if (only_exported)
        return child;
    for (size_t i = 0; i < parent->function_count && shell_spend(parent, 8); i++)
        *ARRAY_APPEND(child.functions, child.function_count) = parent->functions[i];
    copy_list(parent, &child.arguments, &parent->arguments);
    return child;
}

/* Where the name stands among the variables, or would. */
static size_t place_of(const Shell *shell, const char *name)
{
    size_t low = 0, high = shell->variable_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(shell->variables[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Variable *shell_find(Shell *shell, const char *name)
{
    if (!shell_spend(shell, 1))
        return NULL;
    size_t place = place_of(shell, name);
    return place < shell->variable_count && text_equal(shell->variables[place].name, name)
               ? &shell->variables[place]
               : NULL;
}

Variable *shell_assign(Shell *shell, const char *name, bool append)
{
    Variable *variable = shell_find(shell, name);
    if (!variable) {
        size_t place = place_of(shell, name), later = shell->variable_count - place;
        (void)shell_spend(shell, ITEM_WORK + later / 8);
        (void)ARRAY_APPEND(shell->variables, shell->variable_count);
        variable = &shell->variables[place];
        memmove(variable + 1, variable, later * sizeof(*variable));
        *variable = (Variable){.name = xstrdup(name)};
    }
    if (!append)
        list_clear(&variable->values);
    variable->doubt = shell->doubt;
    variable->exported |= shell->exports_all;
    return variable;
}

void shell_set(Shell *shell, const char *name, const char *value)
{
    list_add(&shell_assign(shell, name, false)->values, value);
}

void shell_end_doubt(Shell *shell)
{
    shell->doubt--;
    if (!shell_spend(shell, shell->variable_count))
        return;
    for (size_t i = 0; i < shell->variable_count; i++) {
        Variable *variable = &shell->variables[i];
        if (variable->doubt <= shell->doubt)
            continue;
        Buffer value = {0};
        value_add_unknown(&value, variable->name);
        list_clear(&variable->values);
        list_adopt(&variable->values, buffer_take(&value));
        variable->doubt = shell->doubt;
    }
}

bool shell_spend(Shell *shell, size_t work)
{
    Machine *machine = shell->machine;
    if (work < machine->work_left) {
        machine->work_left -= work;
        return true;
    }
    if (machine->work_left > 0)
        diagnostics_add(machine->diagnostics, SEVERITY_ERROR, "script-limit", shell->origin,
                        "keep the script in a file that the userData downloads",
                        "the script is past the limit on size, nesting and repetition");
    machine->work_left = 0;
    return false;
}

void shell_print(Shell *shell, const char *text)
{
    if (shell->output && shell_spend(shell, strlen(text)))
        buffer_add(shell->output, text);
}

void shell_print_unknown(Shell *shell, const char *source)
{
    AUTO_BUFFER Buffer value = {0};
    value_add_unknown(&value, source);
    shell_print(shell, value.data);
}

void shell_warn(Shell *shell, const char *code, const char *fix, const char *format, ...)
{
    Machine *machine = shell->machine;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    for (char *mark = message; (mark = strpbrk(mark, UNKNOWN_OPEN UNKNOWN_CLOSE));)
        *mark = *mark == UNKNOWN_OPEN[0] ? '<' : '>';

    AUTO_FREE char *key = xasprintf("%d %d %s", shell->origin.part, shell->origin.line, message);
    if (machine->work_left == 0 || machine->said.count > WARNING_LIMIT ||
        list_contains(&machine->said, key))
        return;
    list_adopt(&machine->said, TAKE(key));
    if (machine->said.count > WARNING_LIMIT)
        diagnostics_add(machine->diagnostics, SEVERITY_WARNING, code, shell->origin,
                        "read the rest of the script by hand",
                        "warnings about scripts from here on are not listed");
    else
        diagnostics_add(machine->diagnostics, SEVERITY_WARNING, code, shell->origin, fix, "%s",
                        text_one_line(message));
}

void shell_lost(Shell *shell, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *what = xvasprintf(format, args);
    va_end(args);
    shell_warn(shell, "script-not-followed", "check by hand what it does, or write the value out",
               "could not follow %s, so the result leaves it out", what);
}

void shell_note_use(Shell *shell, const char *what)
{
    if (shell->doubt > 0)
        shell_warn(shell, "script-condition", "check that the condition holds on your nodes",
                   "%s stands under a condition that only the node can decide; it is read as if "
                   "it ran",
                   what);
    if (shell->unset_name)
        shell_warn(shell, "script-unset-variable",
                   "set it earlier in the same part, or render the template first",
                   "%s uses the variable %s, which nothing in this part sets, so it is empty", what,
                   shell->unset_name);
}

void shell_leave_behind(Shell *shell, const char *format, ...)
{
    if (!shell->machine->options->lists_left_behind)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *what = xvasprintf(format, args);
    va_end(args);
    shell_warn(shell, "left-behind", "if it is still needed, keep it in a shell part",
               "%s is left behind", what);
}

bool value_is_known(const char *value)
{
    return !strpbrk(value, UNKNOWN_OPEN UNKNOWN_CLOSE);
}

void value_add_unknown(Buffer *value, const char *source)
{
    buffer_add(value, UNKNOWN_OPEN);
    for (size_t i = 0; source[i] && i < SOURCE_LENGTH_LIMIT; i++) {
        if (isalnum((unsigned char)source[i]) || strchr("_-./:", source[i]))
            buffer_add_char(value, source[i]);
    }
    buffer_add(value, UNKNOWN_CLOSE);
}
