#include "config/shell/script.h"

#include "config/shell/shell.h"
#include "types/paths.h"

/* In bytes produced, roughly. A real 16 KB script uses a few thousandths of it. */
#define WORK_LIMIT ((size_t)8 << 20)

static void fragments_clear(Fragments *fragments)
{
    for (size_t i = 0; i < fragments->count; i++) {
        cJSON_Delete(fragments->items[i].spec);
        free(fragments->items[i].text);
    }
    free(fragments->items);
    *fragments = (Fragments){0};
}

static void machine_clear(Machine *machine)
{
    for (size_t i = 0; i < machine->file_count; i++) {
        free(machine->files[i].path);
        buffer_clear(&machine->files[i].text);
    }
    free(machine->files);
    json_index_clear(&machine->file_index);
    cJSON_Delete(machine->file_numbers);
    for (size_t i = 0; i < machine->setting_count; i++)
        free(machine->settings[i].path);
    free(machine->settings);
    for (size_t i = 0; i < machine->lost_edit_count; i++) {
        free(machine->lost_edits[i].path);
        free(machine->lost_edits[i].what);
    }
    free(machine->lost_edits);
    cJSON_Delete(machine->kubelet_config);
    fragments_clear(&machine->kubelet_edits);
    list_clear(&machine->said);
}

static bool is_shell_script(const char *text)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh"};
    if (!text_after(text, "#!"))
        return true;

    AUTO_FREE char *line = xstrndup(text, strcspn(text, "\n"));
    AUTO_LIST StringList words = {0};
    list_split(&words, line + 2, " \t/");
    for (size_t i = 0; i < ARRAY_SIZE(shells); i++) {
        if (list_contains(&words, shells[i]))
            return true;
    }
    return false;
}

static void read_part(Machine *machine, const ScriptPart *part)
{
    AUTO_SHELL Shell shell = {.machine = machine, .origin = part->origin};
    machine->part_text = part->text;
    if (!is_shell_script(part->text)) {
        shell_lost(&shell, "a script in another language than the shell's");
        return;
    }

    AUTO_FREE char *text = xstrdup(part->text);
    for (char *mark = text; (mark = strpbrk(mark, UNKNOWN_OPEN UNKNOWN_CLOSE));)
        *mark = '?';
    (void)walk_text(&shell, text, part->origin.line);
}

static void warn_of_unread_edit(Shell *shell, const char *path)
{
    shell_warn(
        shell, "script-no-effect",
        strstr(path, "containerd") ? "put the setting under spec.containerd.config"
                                   : "put the setting under spec.kubelet.config",
        "the edit of %s has no effect: only a node that bootstrap.sh sets up reads that file",
        path);
}

static void take_kubelet_edits(Shell *shell)
{
    Machine *machine = shell->machine;
    for (size_t i = 0; i < machine->kubelet_edits.count; i++) {
        Fragment *edit = &machine->kubelet_edits.items[i];
        shell->origin = edit->origin;
        if (machine->findings->calls_bootstrap)
            node_add_spec(&machine->findings->fragments, edit->origin, TAKE(edit->spec));
        else
            warn_of_unread_edit(shell, BOOTSTRAP_KUBELET_CONFIG_PATH);
    }
}

static void report_lost_edits(Shell *shell)
{
    for (size_t i = 0; i < shell->machine->lost_edit_count; i++) {
        const LostEdit *edit = &shell->machine->lost_edits[i];
        shell->origin = edit->origin;
        if (shell->machine->findings->calls_bootstrap)
            shell_lost(shell, "%s", edit->what);
        else
            warn_of_unread_edit(shell, edit->path);
    }
}

static void check_bootstrap_edit(Shell *shell)
{
    ScriptFile *script = files_find(shell, BOOTSTRAP_SCRIPT_PATH);
    if (!script || script->used)
        return;
    script->used = true;
    shell->origin = script->origin;
    shell_warn(shell, "script-no-effect", "put the settings into the NodeConfig or GpuNode",
               "the edit of %s has no effect: nothing calls it afterwards", script->path);
}

static void leave_files_behind(Shell *shell)
{
    for (size_t i = 0; i < shell->machine->file_count; i++) {
        const ScriptFile *file = &shell->machine->files[i];
        shell->origin = file->origin;
        if (!file->used && !text_after(file->path, "/tmp/") && !text_after(file->path, "/var/log/"))
            shell_leave_behind(shell, "the file %s", file->path);
    }
}

void scripts_read(const ScriptPart *parts, size_t count, const ScriptOptions *options,
                  ScriptFindings *ret, Diagnostics *diagnostics)
{
    AUTO(machine_clear)
    Machine machine = {
        .options = options,
        .diagnostics = diagnostics,
        .findings = ret,
        .work_left = WORK_LIMIT,
        .file_numbers = cJSON_CreateObject(),
    };
    for (size_t i = 0; i < count; i++)
        read_part(&machine, &parts[i]);

    AUTO_SHELL Shell shell = {.machine = &machine};
    take_kubelet_edits(&shell);
    report_lost_edits(&shell);
    settings_report(&shell, parts, count);
    check_bootstrap_edit(&shell);
    files_take_documents(&shell, NODEADM_CONFIG_DIRECTORY);
    files_take_documents(&shell, GPUBOOT_CONFIG_DIRECTORY);
    leave_files_behind(&shell);
}

void script_findings_clear(ScriptFindings *findings)
{
    fragments_clear(&findings->fragments);
    *findings = (ScriptFindings){0};
}
