/* Follows a script's control flow. A branch that cannot be decided is read under doubt. */
#include "base/spelling.h"
#include "config/shell/shell.h"
#include "config/shell/words.h"

#define COMMAND_WORK 32
/* For each byte of a script inside a script, whose syntax tree stays while it is read. */
#define NESTED_TEXT_WORK 32

struct Frame {
    StringList words; /* borrowed from the call */
    const char *input;
    size_t undecided_count; /* the machine's, when the command began */
    const Frame *outer;
};

static Outcome walk(Shell *shell, const Syntax *node);

static void move_to_line(Shell *shell, int line)
{
    shell->origin.line = shell->fixed_line ? shell->fixed_line : line;
}

static Outcome negate(Outcome outcome)
{
    if (outcome == OUTCOME_UNKNOWN)
        return outcome;
    return outcome == OUTCOME_SUCCESS ? OUTCOME_FAILURE : OUTCOME_SUCCESS;
}

static Outcome walk_in_doubt(Shell *shell, const Syntax *node)
{
    shell->doubt++;
    shell->machine->undecided_count++;
    (void)walk(shell, node);
    shell_end_doubt(shell);
    shell->flow = FLOW_ON;
    return OUTCOME_UNKNOWN;
}

static Outcome walk_list(Shell *shell, const Syntax *list)
{
    Outcome outcome = OUTCOME_SUCCESS;
    for (size_t i = 0; i < list->child_count && shell->flow == FLOW_ON; i++) {
        const Syntax *next = list->children[i];
        Outcome needed = next->joint == JOINT_AND ? OUTCOME_SUCCESS : OUTCOME_FAILURE;
        if (next->joint == JOINT_NONE || outcome == needed)
            outcome = walk(shell, next);
        else if (outcome == OUTCOME_UNKNOWN)
            (void)walk_in_doubt(shell, next);
    }
    return outcome;
}

static Outcome walk_pipeline(Shell *shell, const Syntax *pipeline)
{
    const char *input = shell->input;
    int input_line = shell->input_line;
    Buffer *output = shell->output;
    bool background = shell->background;
    AUTO_FREE char *piped = NULL;
    Outcome outcome = OUTCOME_SUCCESS;

    shell->background |= pipeline->background;
    for (size_t i = 0; i < pipeline->child_count; i++) {
        AUTO_BUFFER Buffer collected = {0};
        shell->input = i > 0 ? piped : input;
        shell->output = i + 1 < pipeline->child_count ? &collected : output;
        outcome = walk(shell, pipeline->children[i]);
        free(piped);
        piped = buffer_take(&collected);
    }
    shell->input = input;
    shell->input_line = input_line;
    shell->output = output;
    shell->background = background;
    return pipeline->negated ? negate(outcome) : outcome;
}

static Outcome walk_if(Shell *shell, const Syntax *node)
{
    bool undecided = false;
    for (size_t i = 0; i < node->child_count && shell->flow == FLOW_ON; i += 2) {
        bool is_else = i + 1 == node->child_count;
        const Syntax *body = node->children[is_else ? i : i + 1];
        Outcome condition = is_else ? OUTCOME_SUCCESS : walk(shell, node->children[i]);
        undecided |= condition == OUTCOME_UNKNOWN;
        if (condition == OUTCOME_SUCCESS)
            return undecided ? walk_in_doubt(shell, body) : walk(shell, body);
        if (condition == OUTCOME_UNKNOWN)
            (void)walk_in_doubt(shell, body);
    }
    return undecided ? OUTCOME_UNKNOWN : OUTCOME_SUCCESS;
}

/* In userData these loops retry or wait, so one round shows all that they do. */
static Outcome walk_while(Shell *shell, const Syntax *node)
{
    Outcome condition = walk(shell, node->children[0]);
    if (node->negated)
        condition = negate(condition);
    if (condition == OUTCOME_FAILURE || shell->flow != FLOW_ON)
        return OUTCOME_SUCCESS;
    return condition == OUTCOME_SUCCESS ? walk(shell, node->children[1])
                                        : walk_in_doubt(shell, node->children[1]);
}

static Outcome walk_for(Shell *shell, const Syntax *node)
{
    AUTO_LIST StringList values = {0};
    Outcome outcome = OUTCOME_SUCCESS;
    for (size_t i = 1; i < node->words.count; i++)
        expand_fields(shell, node->words.items[i], &values);
    for (size_t i = 0; i < values.count && shell->flow == FLOW_ON; i++) {
        shell_set(shell, node->words.items[0], values.items[i]);
        outcome = walk(shell, node->children[0]);
    }
    return outcome;
}

static Outcome walk_subshell(Shell *shell, const Syntax *node)
{
    AUTO_SHELL Shell child = shell_fork(shell, false);
    return walk(&child, node->children[0]);
}

static Outcome call_function(Shell *shell, const Syntax *function, const Call *call)
{
    StringList outer = shell->arguments;
    shell->arguments = (StringList){0};
    for (size_t i = 1; i < call->count; i++)
        list_add(&shell->arguments, call->words[i]);
    Outcome outcome = walk(shell, function->children[0]);
    list_clear(&shell->arguments);
    shell->arguments = outer;
    if (shell->flow == FLOW_RETURN)
        shell->flow = FLOW_ON;
    return outcome;
}

static Outcome dispatch(Shell *shell, Call *call)
{
    if (!shell_spend(shell, shell->function_count))
        return OUTCOME_UNKNOWN;
    for (size_t i = shell->function_count; i-- > 0;) {
        if (text_equal(shell->functions[i]->words.items[0], call->words[0]))
            return call_function(shell, shell->functions[i], call);
    }
    Outcome outcome = OUTCOME_UNKNOWN;
    return builtin_follow(shell, call, &outcome) ? outcome : program_follow(shell, call);
}

static bool repeats(const Frame *inner, const Frame *outer)
{
    bool same = inner->words.count == outer->words.count && text_equal(inner->input, outer->input);
    for (size_t i = 1; same && i < inner->words.count; i++)
        same = text_equal(inner->words.items[i], outer->words.items[i]);
    return same;
}

/* A command that calls itself until the node says stop is a loop, and one round shows it all. */
static bool is_further_round(Shell *shell, const Frame *frame)
{
    for (const Frame *outer = frame->outer; outer; outer = outer->outer) {
        if (outer->undecided_count == frame->undecided_count ||
            !text_equal(outer->words.items[0], frame->words.items[0]))
            continue;
        bool ran_out_of_arguments = frame->words.count == 1 && outer->words.count > 1;
        if (repeats(frame, outer) || ran_out_of_arguments)
            return true;
        if (shell->depth > SCRIPT_DEPTH_LIMIT) {
            shell_lost(shell, "the further calls of %s by itself", frame->words.items[0]);
            return true;
        }
    }
    return false;
}

static Outcome follow(Shell *shell, Call *call)
{
    Machine *machine = shell->machine;
    Frame frame = {
        {call->words, call->count}, shell->input, machine->undecided_count, shell->frame};
    if (is_further_round(shell, &frame))
        return OUTCOME_UNKNOWN;
    shell->frame = &frame;
    Outcome outcome = dispatch(shell, call);
    shell->frame = frame.outer;
    machine->undecided_count += outcome == OUTCOME_UNKNOWN;
    return outcome;
}

/* These take assignments as their arguments, which are not split. */
static bool follow_declaration(Shell *shell, const StringList *words)
{
    static const char *const names[] = {"export", "declare", "local", "readonly", "typeset"};
    size_t name = 0;
    while (name < ARRAY_SIZE(names) && !text_equal(names[name], words->items[0]))
        name++;
    if (name == ARRAY_SIZE(names))
        return false;

    bool exports = name == 0 || list_contains(words, "-x");
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        Variable *variable = expand_assignment(shell, word);
        if (!variable && *word != '-') {
            AUTO_FREE char *text = expand_word(shell, word);
            size_t length = script_name_length(text);
            shell->has_foreign_variables |= !value_is_known(text) && length == 0;
            bool assigns = text[length] == '=';
            text[length] = '\0';
            if (assigns)
                shell_set(shell, text, text + length + 1);
            variable = shell_assign(shell, text, true);
        }
        if (variable && exports)
            variable->exported = true;
    }
    return true;
}

/* Returns false if nothing is left to run. */
static bool expand_call(Shell *shell, const StringList *source, StringList *words, Call *call)
{
    size_t first = 0;
    while (first < source->count && word_is_assignment(source->items[first]))
        first++;
    if (first == 0 && source->count > 0 && follow_declaration(shell, source))
        return false;

    for (size_t i = first; i < source->count; i++)
        expand_fields(shell, source->items[i], words);
    for (size_t i = 0; i < first; i++) {
        if (words->count == 0)
            (void)expand_assignment(shell, source->items[i]);
        else
            list_adopt(&call->environment, expand_word(shell, source->items[i]));
    }
    call->words = words->items;
    call->count = words->count;
    call->is_passed_on =
        first < source->count && spelling_is_listed("\"$@\" \"${@}\" $@ $*", source->items[first]);
    return words->count > 0;
}

static Outcome walk_compound(Shell *shell, const Syntax *node)
{
    switch (node->kind) {
    case SYNTAX_LIST:
        return walk_list(shell, node);
    case SYNTAX_PIPELINE:
        return walk_pipeline(shell, node);
    case SYNTAX_GROUP:
        return walk(shell, node->children[0]);
    case SYNTAX_SUBSHELL:
        return walk_subshell(shell, node);
    case SYNTAX_IF:
        return walk_if(shell, node);
    case SYNTAX_WHILE:
        return walk_while(shell, node);
    case SYNTAX_FOR:
        return walk_for(shell, node);
    case SYNTAX_CASE:
        for (size_t i = 0; i < node->child_count; i++)
            (void)walk_in_doubt(shell, node->children[i]);
        return OUTCOME_UNKNOWN;
    case SYNTAX_FUNCTION:
        *ARRAY_APPEND(shell->functions, shell->function_count) = node;
        break;
    case SYNTAX_SIMPLE:
        break;
    }
    return OUTCOME_SUCCESS;
}

static void open_redirect(Shell *shell, const Redirect *redirect, char **input, char **path)
{
    if (redirect->kind == REDIRECT_OTHER || text_after(redirect->word, ">("))
        return;
    AUTO_FREE char *word = redirect->kind == REDIRECT_HEREDOC ? expand_heredoc(shell, redirect)
                                                              : expand_word(shell, redirect->word);
    if (redirect->kind == REDIRECT_WRITE)
        files_truncate(shell, word);
    if (redirect->kind == REDIRECT_WRITE || redirect->kind == REDIRECT_APPEND) {
        text_replace(path, word);
        return;
    }
    free(*input);
    if (redirect->kind == REDIRECT_READ)
        *input = files_read(shell, word);
    else
        *input = xasprintf("%s%s", word, redirect->kind == REDIRECT_STRING ? "\n" : "");
    shell->input_line = redirect->body_line;
}

/* As in the shell, words are expanded before a redirection empties its file. */
static Outcome walk_command(Shell *shell, const Syntax *node)
{
    AUTO_LIST StringList words = {0};
    AUTO_FREE char *input = NULL;
    AUTO_FREE char *path = NULL;
    AUTO_BUFFER Buffer written = {0};
    const char *outer_input = shell->input;
    Buffer *outer_output = shell->output;
    Call call = {0};

    if (node->kind == SYNTAX_SIMPLE && !shell->input)
        text_replace(&shell->unset_name, NULL);
    bool calls = node->kind == SYNTAX_SIMPLE && expand_call(shell, &node->words, &words, &call);
    for (size_t i = 0; i < node->redirect_count; i++)
        open_redirect(shell, &node->redirects[i], &input, &path);
    if (input)
        shell->input = input;
    if (path)
        shell->output = &written;

    Outcome outcome = calls ? follow(shell, &call) : walk_compound(shell, node);
    shell->input = outer_input;
    shell->output = outer_output;
    if (path) {
        move_to_line(shell, node->line);
        files_append(shell, path, buffer_text(&written));
    }
    list_clear(&call.environment);
    return outcome;
}

static Outcome walk(Shell *shell, const Syntax *node)
{
    if (!shell_spend(shell, shell->depth > 4 * SCRIPT_DEPTH_LIMIT ? SIZE_MAX : COMMAND_WORK))
        return OUTCOME_UNKNOWN;
    /* Only commands count towards the depth that expansions check. */
    int step = node->kind != SYNTAX_LIST && node->kind != SYNTAX_PIPELINE;
    move_to_line(shell, node->line);
    shell->depth += step;
    Outcome outcome = walk_command(shell, node);
    shell->depth -= step;
    return outcome;
}

Outcome walk_text(Shell *shell, const char *text, int first_line)
{
    if (!shell_spend(shell, shell->depth > 0 ? strlen(text) * NESTED_TEXT_WORK : 1))
        return OUTCOME_UNKNOWN;
    SyntaxFault fault = {0};
    AUTO_SYNTAX Syntax *script = syntax_parse(text, first_line, &fault);
    size_t function_count = shell->function_count;
    Outcome outcome = fault.past_limit ? OUTCOME_UNKNOWN : walk(shell, script);
    /* The functions that it defined go with its syntax tree. */
    shell->function_count = function_count;

    if (!fault.cause || shell->flow == FLOW_EXIT)
        return outcome;
    move_to_line(shell, fault.line);
    if (fault.past_limit)
        (void)shell_spend(shell, SIZE_MAX);
    shell_warn(shell, "script-syntax", "run 'bash -n' on the script",
               "could not follow the script from here on: %s", fault.cause);
    return OUTCOME_UNKNOWN;
}
