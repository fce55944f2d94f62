/*
 * The model of a shell that the script reader walks a script with. Nothing is run: a value that
 * only the node could know is a marked stretch of text, which spreads to whatever is built from it.
 */
#pragma once

#include "config/shell/script.h"
#include "config/shell/syntax.h"
#include "format/json_index.h"

/* Between the two stands what the value came from, in characters that no shell splits at. */
#define UNKNOWN_OPEN "\x01"
#define UNKNOWN_CLOSE "\x02"
#define UNKNOWN_IMDS UNKNOWN_OPEN "imds:"

typedef enum Outcome {
    OUTCOME_SUCCESS,
    OUTCOME_FAILURE,
    OUTCOME_UNKNOWN,
} Outcome;

typedef struct ScriptFile {
    char *path;
    Buffer text;
    Origin origin;
    bool used; /* what it says has been taken into a fragment */
} ScriptFile;

/* A variable of bootstrap.sh that a script sets, or writes into a file. */
typedef struct Setting {
    const char *name;
    Origin origin;
    char *path;   /* of that file, or NULL */
    bool arrived; /* a call of bootstrap.sh has seen it */
} Setting;

/* An edit of a file of bootstrap.sh's, which matters only if some part calls that. */
typedef struct LostEdit {
    Origin origin;
    char *path;
    char *what;
} LostEdit;

/* What the parts of one userData share: a disk, and the findings. */
typedef struct Machine {
    const ScriptOptions *options;
    Diagnostics *diagnostics;
    ScriptFindings *findings;
    size_t work_left;
    ScriptFile *files;
    size_t file_count;
    cJSON *file_numbers; /* by path, each one's place in files */
    JsonIndex file_index;
    cJSON *kubelet_config; /* as last written, but only the keys that scripts have set */
    Fragments kubelet_edits;
    LostEdit *lost_edits;
    size_t lost_edit_count;
    StringList said; /* warnings given, so that a loop gives each once */
    Setting *settings;
    size_t setting_count;
    const char *part_text;  /* of the part being read, until it is noted as one that edits */
    size_t undecided_count; /* of the commands so far whose outcome only the node knows */
    bool has_local_disks;   /* a command has waited for them to be mounted */
} Machine;

typedef struct Variable {
    char *name;
    StringList values; /* one, but for an array */
    bool exported;
    int doubt; /* the shell's, when it was set */
} Variable;

typedef enum Flow {
    FLOW_ON,
    FLOW_RETURN,
    FLOW_EXIT,
} Flow;

typedef struct Frame Frame;

typedef struct Shell {
    Machine *machine;
    Origin origin;       /* of the command being read */
    int fixed_line;      /* of the call, within a script that has no lines in the userData; or 0 */
    const Frame *frame;  /* the command that this one runs within */
    Variable *variables; /* sorted by name */
    size_t variable_count;
    const Syntax **functions;
    size_t function_count;
    StringList arguments;
    const char *input; /* standard input, or NULL if unknown */
    int input_line;    /* where a heredoc that gave it starts, or 0 */
    Buffer *output;    /* collects standard output, if anything reads it */
    char *unset_name;  /* a variable that this command used and nothing had set */
    int depth;
    int doubt; /* how many undecided conditions the command stands under */
    Flow flow;
    bool background;
    bool exports_all;
    bool has_foreign_variables; /* it has sourced a file that is not in the userData */
} Shell;

/* A command with its words expanded. */
typedef struct Call {
    char **words; /* ends in NULL */
    size_t count;
    StringList environment; /* NAME=value entries written before it */
    bool drops_exports;     /* as sudo does */
    bool is_passed_on;      /* it is "$@", of which getopts may have taken the options */
} Call;

/* shell.c: variables, limits and warnings. */
void shell_clear(Shell *shell);
#define AUTO_SHELL AUTO(shell_clear)
/* A child that has copies of all variables, or of the exported ones. */
Shell shell_fork(Shell *parent, bool only_exported);
Variable *shell_find(Shell *shell, const char *name);
/* The variable, emptied unless append is set, for the caller to fill. */
Variable *shell_assign(Shell *shell, const char *name, bool append);
void shell_set(Shell *shell, const char *name, const char *value);
/* Leaves a branch that may not have run: what it set is no longer known. */
void shell_end_doubt(Shell *shell);
/* Returns false, and has reported it, once the reading has used up its allowance. */
bool shell_spend(Shell *shell, size_t work);
void shell_print(Shell *shell, const char *text);
void shell_print_unknown(Shell *shell, const char *source);
void shell_warn(Shell *shell, const char *code, const char *fix, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Says that what could not be followed: "an edit of ...". */
void shell_lost(Shell *shell, const char *format, ...) PRINTF_LIKE(2, 3);
/* Warns if a command that sets something up may not run, or used a variable that is not set. */
void shell_note_use(Shell *shell, const char *what);
/* Notes something that a GpuNode cannot say, if the caller asked for those. */
void shell_leave_behind(Shell *shell, const char *format, ...) PRINTF_LIKE(2, 3);
bool value_is_known(const char *value);
void value_add_unknown(Buffer *value, const char *source);

/* expand.c */
void expand_fields(Shell *shell, const char *word, StringList *ret);
/* Without splitting. The caller frees these two. */
char *expand_word(Shell *shell, const char *word);
char *expand_heredoc(Shell *shell, const Redirect *heredoc);
/* Carries out NAME=value, NAME+=value or NAME=(...). NULL if the word is none of them. */
Variable *expand_assignment(Shell *shell, const char *word);
bool word_is_assignment(const char *word);

/* walk.c */
Outcome walk_text(Shell *shell, const char *text, int first_line);

/* builtins.c: returns false if the call is not one that the shell itself answers. */
bool builtin_follow(Shell *shell, const Call *call, Outcome *ret);

/* programs.c */
Outcome program_follow(Shell *shell, Call *call);

/* files.c */
ScriptFile *files_find(Shell *shell, const char *path);
void files_truncate(Shell *shell, const char *path);
void files_append(Shell *shell, const char *path, const char *text);
/* The file's text, marked unknown if no script wrote it. The caller frees it. */
char *files_read(Shell *shell, const char *path);
bool files_is_watched(const char *path);
/* Reports a change to a watched file that could not be followed. editor may be NULL. */
void files_lose_edit(Shell *shell, const char *path, const char *editor);
/* Hands over the documents in a file, or in a folder's files, as a config source would. */
void files_take_documents(Shell *shell, const char *path);

/* node.c: the commands that say something about the node. */
Outcome node_follow_bootstrap(Shell *shell, const Call *call);
Outcome node_follow_pull(Shell *shell, const Call *call);
Outcome node_follow_init(Shell *shell, const Call *call);
/* Warns of a command that is the rest of the line before it. False if it is none. */
bool node_warn_of_stray_flags(Shell *shell, const Call *call);
/* Takes over spec. */
void node_add_spec(Fragments *fragments, Origin origin, cJSON *spec);

/* effects.c */
void effects_note_write(Shell *shell, const char *path, const char *text);
/* Notes what a program does to swap and to paths. */
void effects_note_call(Shell *shell, const Call *call);

/* settings.c: the variables of bootstrap.sh that never reach it. */
void settings_note_variable(Shell *shell, const Variable *variable);
void settings_note_file(Shell *shell, const char *path, const char *text);
void settings_note_arrival(Shell *shell, const char *name);
void settings_report(Shell *shell, const ScriptPart *parts, size_t count);
