/* The grammar of sh and bash, as far as userData uses it. Words keep their quotes. */
#pragma once

#include "base/text.h"

#define SCRIPT_DEPTH_LIMIT 48
#define SCRIPT_WORD_LIMIT 50000

typedef enum SyntaxKind {
    SYNTAX_SIMPLE,   /* words */
    SYNTAX_LIST,     /* children: pipelines */
    SYNTAX_PIPELINE, /* children: commands */
    SYNTAX_GROUP,    /* one child */
    SYNTAX_SUBSHELL, /* one child */
    SYNTAX_IF,       /* children: condition and body in turn, then perhaps an else */
    SYNTAX_WHILE,    /* children: condition, body */
    SYNTAX_FOR,      /* words: the variable, then its values; one child */
    SYNTAX_CASE,     /* children: the arms */
    SYNTAX_FUNCTION, /* words: the name; one child */
} SyntaxKind;

typedef enum RedirectKind {
    REDIRECT_OTHER, /* of a descriptor other than standard input and output */
    REDIRECT_READ,
    REDIRECT_WRITE,
    REDIRECT_APPEND,
    REDIRECT_STRING,
    REDIRECT_HEREDOC,
} RedirectKind;

typedef struct Redirect {
    RedirectKind kind;
    char *word;
    char *body; /* of a heredoc */
    int body_line;
    bool strips_tabs;
} Redirect;

typedef enum Joint {
    JOINT_NONE,
    JOINT_AND,
    JOINT_OR,
} Joint;

typedef struct Syntax {
    SyntaxKind kind;
    int line;
    StringList words;
    Redirect *redirects;
    size_t redirect_count;
    struct Syntax **children;
    size_t child_count;
    Joint joint; /* to the pipeline before */
    bool negated;
    bool background;
} Syntax;

typedef struct SyntaxFault {
    const char *cause; /* NULL if the whole text was understood */
    int line;
    bool past_limit;
} SyntaxFault;

/* After a fault the list holds the commands before it, which a shell would still run. */
Syntax *syntax_parse(const char *text, int first_line, SyntaxFault *ret_fault);
void syntax_free(Syntax **syntax);
#define AUTO_SYNTAX AUTO(syntax_free)

/* What follows the $(...) whose content starts at text, or NULL if it is never closed. */
const char *syntax_skip_commands(const char *text, int depth);
