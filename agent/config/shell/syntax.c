#include "config/shell/syntax.h"

#include "config/shell/words.h"

/* A recursive descent, which SCRIPT_DEPTH_LIMIT bounds. */

#define HEREDOCS_ON_A_LINE 8

typedef struct OpenHeredoc {
    Syntax *command;
    size_t index;
} OpenHeredoc;

typedef struct Parser {
    const char *at;
    const char *counted; /* line is that of this place */
    int line;
    int depth;
    size_t word_count;
    OpenHeredoc heredocs[HEREDOCS_ON_A_LINE];
    size_t heredoc_count;
    SyntaxFault fault;
} Parser;

static void parse_list(Parser *parser, Syntax *list);
static void parse_command(Parser *parser, Syntax *parent);

static int current_line(Parser *parser)
{
    for (; parser->counted < parser->at; parser->counted++)
        parser->line += *parser->counted == '\n';
    return parser->line;
}

/* Ends the input, so that every loop above winds down. */
static void fail(Parser *parser, const char *cause, bool past_limit)
{
    if (!parser->fault.cause)
        parser->fault = (SyntaxFault){cause, current_line(parser), past_limit};
    parser->at = parser->counted = "";
}

static void count_word(Parser *parser)
{
    if (++parser->word_count > SCRIPT_WORD_LIMIT)
        fail(parser, "it has too many words", true);
}

static Syntax *add_child(Parser *parser, Syntax *parent, SyntaxKind kind)
{
    Syntax *child = xcalloc(1, sizeof(*child));
    child->kind = kind;
    child->line = current_line(parser);
    *ARRAY_APPEND(parent->children, parent->child_count) = child;
    return child;
}

static bool take(Parser *parser, const char *symbol)
{
    parser->at = script_skip_blanks(parser->at);
    const char *rest = text_after(parser->at, symbol);
    if (rest)
        parser->at = rest;
    return rest;
}

static bool at_keyword(Parser *parser, const char *keyword)
{
    parser->at = script_skip_blanks(parser->at);
    const char *rest = text_after(parser->at, keyword);
    return rest && strchr(" \t\n;&|()<>", *rest);
}

static bool take_keyword(Parser *parser, const char *keyword)
{
    return at_keyword(parser, keyword) && take(parser, keyword);
}

static void expect_keyword(Parser *parser, const char *keyword)
{
    if (!take_keyword(parser, keyword))
        fail(parser, "a block is not closed as it was opened", false);
}

static bool take_word(Parser *parser, StringList *words)
{
    parser->at = script_skip_blanks(parser->at);
    const char *end = script_skip_word(parser->at, parser->depth);
    if (!end)
        fail(parser, "a quote or a substitution is never closed, or nests too deeply", false);
    if (!end || end == parser->at)
        return false;
    list_adopt(words, xstrndup(parser->at, (size_t)(end - parser->at)));
    parser->at = end;
    count_word(parser);
    return true;
}

static void read_heredoc(Parser *parser, Redirect *heredoc)
{
    AUTO_BUFFER Buffer delimiter = {0};
    AUTO_BUFFER Buffer body = {0};
    for (const char *c = heredoc->word; *c; c++) {
        if (!strchr("'\"\\", *c))
            buffer_add_char(&delimiter, *c);
    }
    heredoc->body_line = current_line(parser);
    while (*parser->at) {
        const char *start = parser->at + (heredoc->strips_tabs ? strspn(parser->at, "\t") : 0);
        const char *end = strchrnul(start, '\n');
        parser->at = *end ? end + 1 : end;
        if (text_after(start, buffer_text(&delimiter)) == end)
            break;
        buffer_append(&body, start, (size_t)(parser->at - start));
    }
    heredoc->body = buffer_take(&body);
}

static bool take_newlines(Parser *parser)
{
    bool found = false;
    while (take(parser, "\n")) {
        found = true;
        for (size_t i = 0; i < parser->heredoc_count; i++) {
            const OpenHeredoc *open = &parser->heredocs[i];
            read_heredoc(parser, &open->command->redirects[open->index]);
        }
        parser->heredoc_count = 0;
    }
    return found;
}

static bool take_redirect(Parser *parser, Syntax *command)
{
    static const struct {
        const char *symbol;
        RedirectKind kind;
    } operators[] = {
        {"<<<", REDIRECT_STRING}, {"<<-", REDIRECT_HEREDOC}, {"<<", REDIRECT_HEREDOC},
        {"&>>", REDIRECT_APPEND}, {"&>", REDIRECT_WRITE},    {">>", REDIRECT_APPEND},
        {">&", REDIRECT_OTHER},   {"<&", REDIRECT_OTHER},    {"<>", REDIRECT_OTHER},
        {">|", REDIRECT_WRITE},   {">", REDIRECT_WRITE},     {"<", REDIRECT_READ},
    };
    const char *start = script_skip_blanks(parser->at);
    const char *symbol = start + strspn(start, "0123456789");
    size_t i = 0;
    while (i < ARRAY_SIZE(operators) && !text_after(symbol, operators[i].symbol))
        i++;
    if (i == ARRAY_SIZE(operators) || symbol[1] == '(')
        return false;

    AUTO_LIST StringList target = {0};
    parser->at = symbol + strlen(operators[i].symbol);
    if (!take_word(parser, &target) || parser->heredoc_count == HEREDOCS_ON_A_LINE) {
        fail(parser, "a redirection is malformed", false);
        return false;
    }
    if (operators[i].kind == REDIRECT_HEREDOC)
        parser->heredocs[parser->heredoc_count++] = (OpenHeredoc){command, command->redirect_count};
    bool standard = symbol == start || (symbol == start + 1 && *start < '2');
    *ARRAY_APPEND(command->redirects, command->redirect_count) = (Redirect){
        .kind = standard ? operators[i].kind : REDIRECT_OTHER,
        .word = xstrdup(target.items[0]),
        .strips_tabs = text_after(symbol, "<<-") != NULL,
    };
    return true;
}

static void parse_block(Parser *parser, Syntax *parent, const char *closer)
{
    parse_list(parser, add_child(parser, parent, SYNTAX_LIST));
    if (closer)
        expect_keyword(parser, closer);
}

static void parse_if(Parser *parser, Syntax *command)
{
    command->kind = SYNTAX_IF;
    do {
        parse_block(parser, command, "then");
        parse_block(parser, command, NULL);
    } while (take_keyword(parser, "elif"));
    if (take_keyword(parser, "else"))
        parse_block(parser, command, NULL);
    expect_keyword(parser, "fi");
}

static void parse_while(Parser *parser, Syntax *command, bool until)
{
    command->kind = SYNTAX_WHILE;
    command->negated = until;
    parse_block(parser, command, "do");
    parse_block(parser, command, "done");
}

static bool take_arithmetic(Parser *parser)
{
    parser->at = script_skip_blanks(parser->at);
    if (!text_after(parser->at, "(("))
        return false;
    const char *end = script_skip_parentheses(parser->at, parser->depth);
    /* As in bash. A second try as a subshell would multiply the work at each level. */
    if (end)
        parser->at = end;
    else
        fail(parser, "a parenthesis is never closed, or nests too deeply", false);
    return end;
}

static void parse_for(Parser *parser, Syntax *command)
{
    command->kind = SYNTAX_FOR;
    if (take_arithmetic(parser)) {
        list_add(&command->words, "_");
        list_add(&command->words, "$((_))");
    } else if (!take_word(parser, &command->words)) {
        fail(parser, "a loop has no variable", false);
    } else if (take_keyword(parser, "in")) {
        while (take_word(parser, &command->words))
            continue;
    } else {
        list_add(&command->words, "\"$@\"");
    }
    (void)take(parser, ";");
    (void)take_newlines(parser);
    expect_keyword(parser, "do");
    parse_block(parser, command, "done");
}

static void parse_case(Parser *parser, Syntax *command)
{
    command->kind = SYNTAX_CASE;
    (void)take_word(parser, &command->words);
    (void)take_newlines(parser);
    expect_keyword(parser, "in");
    (void)take_newlines(parser);
    while (*parser->at && !at_keyword(parser, "esac")) {
        (void)take(parser, "(");
        while (take_word(parser, &command->words) && take(parser, "|"))
            continue;
        if (!take(parser, ")"))
            fail(parser, "a pattern of a case has no closing parenthesis", false);
        count_word(parser);
        parse_block(parser, command, NULL);
        (void)(take(parser, ";;&") || take(parser, ";;") || take(parser, ";&"));
        (void)take_newlines(parser);
    }
    expect_keyword(parser, "esac");
}

/* Between [[ and ]], operators are words like any other. */
static void parse_test(Parser *parser, Syntax *command)
{
    list_add(&command->words, "[[");
    while (*parser->at && !at_keyword(parser, "]]")) {
        if (take_word(parser, &command->words) || !*parser->at)
            continue;
        list_printf(&command->words, "\\%c", *parser->at++);
        count_word(parser);
    }
    expect_keyword(parser, "]]");
    list_add(&command->words, "]]");
}

static void parse_function(Parser *parser, Syntax *command)
{
    command->kind = SYNTAX_FUNCTION;
    if (command->words.count != 1 || (take(parser, "(") && !take(parser, ")")))
        fail(parser, "a parenthesis is out of place", false);
    (void)take_newlines(parser);
    parse_command(parser, command);
}

static void parse_simple(Parser *parser, Syntax *command)
{
    while (take_redirect(parser, command) || take_word(parser, &command->words))
        continue;
    if (*parser->at == '(')
        parse_function(parser, command);
    else if (command->words.count == 0 && command->redirect_count == 0)
        fail(parser, "a command is missing", false);
}

static void parse_command(Parser *parser, Syntax *parent)
{
    parser->at = script_skip_blanks(parser->at);
    Syntax *command = add_child(parser, parent, SYNTAX_SIMPLE);
    count_word(parser);
    if (parser->depth >= SCRIPT_DEPTH_LIMIT) {
        fail(parser, "it nests too deeply", true);
        return;
    }
    parser->depth++;
    if (take_arithmetic(parser)) {
        list_add(&command->words, "let");
    } else if (take(parser, "(")) {
        command->kind = SYNTAX_SUBSHELL;
        parse_block(parser, command, NULL);
        if (!take(parser, ")"))
            fail(parser, "a parenthesis is never closed", false);
    } else if (take_keyword(parser, "{")) {
        command->kind = SYNTAX_GROUP;
        parse_block(parser, command, "}");
    } else if (take_keyword(parser, "if")) {
        parse_if(parser, command);
    } else if (take_keyword(parser, "while")) {
        parse_while(parser, command, false);
    } else if (take_keyword(parser, "until")) {
        parse_while(parser, command, true);
    } else if (take_keyword(parser, "for")) {
        parse_for(parser, command);
    } else if (take_keyword(parser, "case")) {
        parse_case(parser, command);
    } else if (take_keyword(parser, "[[")) {
        parse_test(parser, command);
    } else if (take_keyword(parser, "function")) {
        (void)take_word(parser, &command->words);
        parse_function(parser, command);
    } else {
        parse_simple(parser, command);
    }
    while (take_redirect(parser, command))
        continue;
    parser->depth--;
}

static Syntax *parse_pipeline(Parser *parser, Syntax *list)
{
    Syntax *pipeline = add_child(parser, list, SYNTAX_PIPELINE);
    pipeline->negated = take_keyword(parser, "!");
    parse_command(parser, pipeline);
    while (!text_after(script_skip_blanks(parser->at), "||") &&
           (take(parser, "|&") || take(parser, "|"))) {
        (void)take_newlines(parser);
        parse_command(parser, pipeline);
    }
    return pipeline;
}

static bool at_list_end(Parser *parser)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < ARRAY_SIZE(closers); i++) {
        if (at_keyword(parser, closers[i]))
            return true;
    }
    return !*parser->at || *parser->at == ')' || text_after(parser->at, ";;") ||
           text_after(parser->at, ";&");
}

static void parse_list(Parser *parser, Syntax *list)
{
    Joint joint = JOINT_NONE;
    (void)take_newlines(parser);
    while (!at_list_end(parser)) {
        Syntax *pipeline = parse_pipeline(parser, list);
        pipeline->joint = joint;
        joint = JOINT_NONE;
        if (take(parser, "&&"))
            joint = JOINT_AND;
        else if (take(parser, "||"))
            joint = JOINT_OR;
        else if (take(parser, "&"))
            pipeline->background = true;
        else if (!at_list_end(parser) && !take(parser, ";") && *parser->at != '\n')
            fail(parser, "a word is out of place", false);
        if (parser->fault.cause)
            syntax_free(&list->children[--list->child_count]);
        else
            (void)take_newlines(parser);
    }
}

Syntax *syntax_parse(const char *text, int first_line, SyntaxFault *ret_fault)
{
    Parser parser = {.at = text, .counted = text, .line = first_line};
    Syntax *list = xcalloc(1, sizeof(*list));
    list->kind = SYNTAX_LIST;
    list->line = first_line;
    parse_list(&parser, list);
    if (*parser.at)
        fail(&parser, "a block is closed that was never opened", false);
    *ret_fault = parser.fault;
    return list;
}

const char *syntax_skip_commands(const char *text, int depth)
{
    Parser parser = {.at = text, .counted = text, .depth = depth};
    AUTO_SYNTAX Syntax *list = xcalloc(1, sizeof(*list));
    parse_list(&parser, list);
    return take(&parser, ")") ? parser.at : NULL;
}

void syntax_free(Syntax **syntax)
{
    Syntax *node = *syntax;
    if (!node)
        return;
    for (size_t i = 0; i < node->child_count; i++)
        syntax_free(&node->children[i]);
    for (size_t i = 0; i < node->redirect_count; i++) {
        free(node->redirects[i].word);
        free(node->redirects[i].body);
    }
    list_clear(&node->words);
    free(node->redirects);
    free((void *)node->children);
    free(node);
    *syntax = NULL;
}
