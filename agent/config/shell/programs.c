/* What the programs that scripts commonly run would print and write. */
#include <ctype.h>

#include "base/file.h"
#include "base/spelling.h"
#include "config/shell/jq.h"
#include "config/shell/sed.h"
#include "config/shell/shell.h"
#include "types/paths.h"

static void get_operands(const Call *call, StringList *ret)
{
    for (size_t i = 1; i < call->count; i++) {
        if (call->words[i][0] != '-')
            list_add(ret, call->words[i]);
    }
}

static bool has_word(const Call *call, const char *word)
{
    return list_contains(&(StringList){call->words, call->count}, word);
}

static char *read_input(const Shell *shell)
{
    return xstrdup(shell->input ? shell->input : UNKNOWN_OPEN "input" UNKNOWN_CLOSE);
}

static Outcome follow_cat(Shell *shell, const Call *call)
{
    AUTO_LIST StringList paths = {0};
    get_operands(call, &paths);
    for (size_t i = 0; i < paths.count || i == 0; i++) {
        AUTO_FREE char *text = paths.count ? files_read(shell, paths.items[i]) : read_input(shell);
        shell_print(shell, text);
    }
    return OUTCOME_SUCCESS;
}

static Outcome follow_tee(Shell *shell, const Call *call)
{
    AUTO_FREE char *text = read_input(shell);
    AUTO_LIST StringList paths = {0};
    get_operands(call, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (!has_word(call, "-a") && !has_word(call, "--append"))
            files_truncate(shell, paths.items[i]);
        files_append(shell, paths.items[i], text);
    }
    shell_print(shell, text);
    return OUTCOME_SUCCESS;
}

static Outcome follow_unknown(Shell *shell, const Call *call)
{
    const char *name = path_name(call->words[0]);
    bool only_reads =
        spelling_is_listed("grep ls stat diff cmp head tail which type seq date sleep "
                           "hostname uname nproc chmod chown logger",
                           name) ||
        (text_equal(name, "sed") && shell->output && !sed_edits_in_place(call->words + 1));
    for (size_t i = 1; i < call->count && !only_reads; i++) {
        const char *word = call->words[i];
        ScriptFile *file = files_find(shell, word);
        if (files_is_watched(word) || text_ends_with(word, "/bootstrap.sh"))
            files_lose_edit(shell, word, name);
        else if (file)
            files_append(shell, word, UNKNOWN_OPEN "edit" UNKNOWN_CLOSE);
    }
    if (!value_is_known(name) || text_ends_with(name, ".sh"))
        shell_lost(shell, "the command %s", name);
    else if (!only_reads)
        shell_leave_behind(shell, "the command %s", name);
    shell_print_unknown(shell, name);
    return OUTCOME_UNKNOWN;
}

static Outcome follow_copy(Shell *shell, const Call *call)
{
    AUTO_LIST StringList paths = {0};
    get_operands(call, &paths);
    if (paths.count != 2)
        return follow_unknown(shell, call);

    const char *from = paths.items[0], *to = paths.items[1];
    AUTO_FREE char *text = files_read(shell, from);
    AUTO_FREE char *target = text_ends_with(to, "/") || text_ends_with(to, ".d")
                                 ? xasprintf("%s/%s", to, path_name(from))
                                 : xstrdup(to);
    ScriptFile *source = files_find(shell, from);
    if (source) {
        source->used = true;
        shell->input_line = source->origin.part == shell->origin.part ? source->origin.line : 0;
    }
    files_truncate(shell, target);
    files_append(shell, target, text);
    return OUTCOME_SUCCESS;
}

static void store_sed_result(Shell *shell, const char *path, const char *before, const char *after)
{
    if (!text_equal(before, after)) {
        const ScriptFile *file = files_find(shell, path);
        shell->input_line = file && file->origin.part == shell->origin.part ? file->origin.line : 0;
        files_truncate(shell, path);
        files_append(shell, path, after);
    } else if (text_equal(path, BOOTSTRAP_SCRIPT_PATH)) {
        shell_warn(shell, "script-no-effect",
                   "pass the setting as a flag, or add its variable after 'set -o errexit'",
                   "the edit of %s has no effect: gpuboot's script of that name has no such line",
                   path);
    }
}

static Outcome follow_sed(Shell *shell, const Call *call)
{
    AUTO_SED SedCall sed = {0};
    if (!sed_read_call(call->words + 1, &sed) || !value_is_known(buffer_text(&sed.script)) ||
        (sed.path && files_is_watched(sed.path)))
        return follow_unknown(shell, call);
    AUTO_FREE char *input = sed.path ? files_read(shell, sed.path) : read_input(shell);
    AUTO_FREE char *output = NULL;
    /* One that is too costly is only not followed, and leaves room for the rest of the script. */
    size_t cost = sed_cost(&sed, input);
    if (shell_spend(shell, strlen(input)) && value_is_known(input) &&
        cost < shell->machine->work_left / 4 && shell_spend(shell, cost))
        output = sed_run(&sed, input);
    if (!output)
        return follow_unknown(shell, call);
    if (sed.in_place && sed.path)
        store_sed_result(shell, sed.path, input, output);
    else
        shell_print(shell, output);
    return OUTCOME_SUCCESS;
}

static Outcome follow_mktemp(Shell *shell, const Call *call)
{
    (void)call;
    AUTO_FREE char *path = xasprintf("/tmp/mktemp.%zu\n", shell->machine->work_left);
    shell_print(shell, path);
    return OUTCOME_SUCCESS;
}

static Outcome follow_jq(Shell *shell, const Call *call)
{
    AUTO_JSON cJSON *variables = cJSON_CreateObject();
    AUTO_LIST StringList operands = {0};
    bool plain = true;
    for (size_t i = 1; i < call->count; i++) {
        const char *word = call->words[i];
        if (spelling_is_listed("--arg --argjson", word) && i + 2 < call->count) {
            const char *value = call->words[i + 2];
            cJSON *json =
                word[5] ? cJSON_ParseWithOpts(value, NULL, true) : cJSON_CreateString(value);
            if (json && value_is_known(value))
                json_set(variables, call->words[i + 1], TAKE(json));
            cJSON_Delete(json);
            i += 2;
        } else if (*word == '-') {
            plain &= spelling_is_listed("-c -M -S -e -r --tab --compact-output --sort-keys", word);
        } else {
            list_add(&operands, word);
        }
    }
    AUTO_FREE char *input =
        operands.count > 1 ? files_read(shell, operands.items[1]) : read_input(shell);
    AUTO_FREE char *output = NULL;
    if (plain && operands.count > 0 && value_is_known(operands.items[0]) && value_is_known(input) &&
        shell_spend(shell, 32 * (strlen(input) + strlen(operands.items[0]))))
        output = jq_edit(operands.items[0], variables, input);
    if (output)
        shell_print(shell, output);
    else
        shell_print_unknown(shell, "jq");
    return output ? OUTCOME_SUCCESS : OUTCOME_UNKNOWN;
}

/* A value from the metadata service stays unknown, but a label can name its path. */
static Outcome follow_download(Shell *shell, const Call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const char *word = call->words[i];
        const char *path = strstr(word, "latest/meta-data/");
        if (strstr(word, "/latest/api/token")) {
            shell_print_unknown(shell, "token");
            return OUTCOME_SUCCESS;
        }
        if (path && shell->output && value_is_known(path)) {
            AUTO_FREE char *source = xasprintf("imds:%s", text_after(path, "latest/meta-data/"));
            shell_print_unknown(shell, source);
            return OUTCOME_SUCCESS;
        }
    }
    return follow_unknown(shell, call);
}

/* Restarting the node's own services is how a script applies its edits; a GpuNode needs none. */
static Outcome follow_systemctl(Shell *shell, const Call *call)
{
    AUTO_LIST StringList operands = {0};
    get_operands(call, &operands);
    for (size_t i = 1; i < operands.count; i++) {
        if (!spelling_is_listed("kubelet kubelet.service containerd containerd.service",
                                operands.items[i]))
            return follow_unknown(shell, call);
    }
    return has_word(call, "is-active") ? OUTCOME_UNKNOWN : OUTCOME_SUCCESS;
}

static Outcome follow_snap(Shell *shell, const Call *call)
{
    ScriptFindings *findings = shell->machine->findings;
    if (call->count > 2 && spelling_is_listed("set start restart", call->words[1]) &&
        (has_word(call, "kubelet-eks") || has_word(call, "kubelet-eks.daemon")) &&
        !findings->snap_use_is_certain) {
        findings->snap_use = shell->origin;
        findings->snap_use_is_certain = shell->doubt == 0;
    }
    return follow_unknown(shell, call);
}

static Outcome follow_mkdir(Shell *shell, const Call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const char *path = call->words[i];
        if (*path == '/' && !text_after(path, "/etc/") && !text_after(path, "/tmp/"))
            shell_leave_behind(shell, "the folder %s", path);
    }
    return OUTCOME_SUCCESS;
}

static Outcome run_script(Shell *shell, const Call *call, const char *text, int line)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_SHELL Shell child = shell_fork(shell, true);
    child.input = NULL;
    child.exports_all = false;
    for (size_t i = 0; call->drops_exports && i < child.variable_count; i++) {
        list_clear(&child.variables[i].values);
        child.variables[i].exported = false;
    }
    for (size_t i = 0; i < call->environment.count; i++) {
        AUTO_FREE char *name = xstrdup(call->environment.items[i]);
        char *value = strchrnul(name, '=');
        if (!*value)
            continue;
        *value++ = '\0';
        shell_set(&child, name, value);
        shell_assign(&child, name, true)->exported = true;
    }
    for (size_t i = 1; i < call->count; i++)
        list_add(&child.arguments, call->words[i]);
    return walk_text(&child, copy, line);
}

static Outcome run_file(Shell *shell, const Call *call, ScriptFile *script)
{
    int fixed_line = shell->fixed_line;
    if (text_equal(script->path, BOOTSTRAP_SCRIPT_PATH)) {
        script->used = true;
        shell->fixed_line = shell->origin.line;
        shell_note_use(shell, "the call of bootstrap.sh");
    }
    Outcome outcome = run_script(shell, call, buffer_text(&script->text), script->origin.line);
    shell->fixed_line = fixed_line;
    return outcome;
}

/* The last line of gpuboot's bootstrap.sh, which is the call itself. */
static bool is_hand_over(const Call *call)
{
    return call->count > 3 && text_equal(call->words[0], "exec") &&
           text_equal(call->words[1], "-a") && text_equal(call->words[2], "bootstrap.sh");
}

static void skip_words(Call *call, size_t count)
{
    count = count < call->count ? count : call->count;
    call->words += count;
    call->count -= count;
}

/* Steps past a program that only runs another, with its options. */
static bool unwrap(Call *call)
{
    const char *name = path_name(call->words[0]);
    if (!spelling_is_listed("sudo env nohup time exec command timeout nice setsid", name) ||
        (call->count > 1 && text_equal(call->words[1], "-v")))
        return false;

    bool keeps_exports = !text_equal(name, "sudo");
    for (skip_words(call, 1); call->count > 0; skip_words(call, 1)) {
        const char *word = call->words[0];
        keeps_exports |= text_equal(word, "-E") || text_after(word, "--preserve-env");
        if (word_is_assignment(word))
            list_add(&call->environment, word);
        else if (spelling_is_listed("-u -g -s -k", word) && !text_equal(name, "env"))
            skip_words(call, 1);
        else if (*word != '-' && !isdigit((unsigned char)*word))
            break;
    }
    call->drops_exports |= !keeps_exports;
    return true;
}

static Outcome follow_shell(Shell *shell, Call *call)
{
    bool inline_text = false;
    for (skip_words(call, 1); call->count > 0 && call->words[0][0] == '-'; skip_words(call, 1)) {
        inline_text |= call->words[0][1] != '-' && strchr(call->words[0], 'c');
        if (text_ends_with(call->words[0], "o"))
            skip_words(call, 1);
    }
    if (inline_text && call->count > 0) {
        const char *text = call->words[0];
        skip_words(call, 1);
        return run_script(shell, call, text, shell->origin.line);
    }
    if (call->count > 0 &&
        (files_find(shell, call->words[0]) || text_ends_with(call->words[0], "bootstrap.sh")))
        return program_follow(shell, call);
    if (call->count == 0 && shell->input && *shell->input != UNKNOWN_OPEN[0])
        return run_script(shell, call, shell->input,
                          shell->input_line ? shell->input_line : shell->origin.line);
    shell_lost(shell, "a script that is not in the userData");
    shell_print_unknown(shell, "script");
    return OUTCOME_UNKNOWN;
}

Outcome program_follow(Shell *shell, Call *call)
{
    static const struct {
        const char *names;
        Outcome (*follow)(Shell *shell, const Call *call);
    } programs[] = {
        {"bootstrap.sh", node_follow_bootstrap},
        {"ctr crictl nerdctl", node_follow_pull},
        {"nodeadm gpuboot", node_follow_init},
        {"cat", follow_cat},
        {"tee sponge", follow_tee},
        {"cp mv", follow_copy},
        {"mktemp", follow_mktemp},
        {"mkdir", follow_mkdir},
        {"jq", follow_jq},
        {"sed", follow_sed},
        {"curl wget imds", follow_download},
        {"systemctl", follow_systemctl},
        {"snap", follow_snap},
    };
    if (is_hand_over(call)) {
        skip_words(call, 3);
        shell->flow = FLOW_EXIT;
        return node_follow_bootstrap(shell, call);
    }
    while (call->count > 0 && unwrap(call))
        continue;
    if (call->count == 0)
        return OUTCOME_SUCCESS;

    if (!call->is_passed_on && node_warn_of_stray_flags(shell, call))
        return OUTCOME_UNKNOWN;
    ScriptFile *script = files_find(shell, call->words[0]);
    if (script)
        return run_file(shell, call, script);
    const char *name = path_name(call->words[0]);
    if (spelling_is_listed("sh bash dash", name))
        return follow_shell(shell, call);
    Outcome outcome = OUTCOME_UNKNOWN;
    if (spelling_is_listed("echo printf", name) && builtin_follow(shell, call, &outcome))
        return outcome;
    effects_note_call(shell, call);
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        if (spelling_is_listed(programs[i].names, name))
            return programs[i].follow(shell, call);
    }
    return follow_unknown(shell, call);
}
