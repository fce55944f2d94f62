/* The files that scripts write, as far as their content can be known. */
#include "base/file.h"
#include "config/parts.h"
#include "config/shell/shell.h"
#include "format/json_text.h"
#include "format/template.h"
#include "types/paths.h"

#define FILE_WORK 256
/* What templates/take-over.sh writes in place of a program, only to run that program later. */
#define STAND_IN_START "#!/bin/bash\n# Written by gpuboot.\n"

ScriptFile *files_find(Shell *shell, const char *path)
{
    Machine *machine = shell->machine;
    if (!shell_spend(shell, 1 + strlen(path)))
        return NULL;
    const cJSON *number = json_index_find(&machine->file_index, machine->file_numbers, path);
    return cJSON_IsNumber(number) ? &machine->files[number->valueint] : NULL;
}

bool files_is_watched(const char *path)
{
    return text_after(path, "/etc/kubernetes/kubelet/") || text_after(path, "/etc/eks/kubelet/") ||
           text_equal(path, CONTAINERD_CONFIG_PATH) || text_after(path, "/etc/eks/containerd/") ||
           text_after(path, UNIT_DIRECTORY "/kubelet.service") ||
           text_equal(path, "/etc/eks/eni-max-pods.txt");
}

/* What the edit says is unknown, so a check that it could change looks at the script's words. */
void files_lose_edit(Shell *shell, const char *path, const char *editor)
{
    Machine *machine = shell->machine;
    ScriptEffects *effects = machine->options->ret_effects;
    if (effects && machine->part_text && shell_spend(shell, strlen(machine->part_text)))
        list_add(&effects->editing_scripts, TAKE(machine->part_text));
    AUTO_FREE char *what =
        editor ? xasprintf("what %s does with %s", editor, path) : xasprintf("an edit of %s", path);
    if (!text_after(path, "/etc/eks/containerd/") &&
        !text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH))
        shell_lost(shell, "%s", what);
    else if (shell_spend(shell, FILE_WORK + strlen(what)))
        *ARRAY_APPEND(machine->lost_edits, machine->lost_edit_count) =
            (LostEdit){shell->origin, xstrdup(path), TAKE(what)};
}

/* Each key that the new text sets anew is one setting of the kubelet. */
static void edit_kubelet_config(Shell *shell, const char *text)
{
    Machine *machine = shell->machine;
    AUTO_JSON cJSON *edited = value_is_known(text) ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    if (!cJSON_IsObject(edited)) {
        files_lose_edit(shell, BOOTSTRAP_KUBELET_CONFIG_PATH, NULL);
        return;
    }
    cJSON *spec = cJSON_CreateObject();
    cJSON *changes = json_ensure_object(spec, "kubelet.config");
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, edited) {
        if (!json_equal(member, json_member(machine->kubelet_config, member->string)))
            json_set(changes, member->string, cJSON_Duplicate(member, true));
    }
    shell_note_use(shell, "the edit of kubelet-config.json");
    node_add_spec(&machine->kubelet_edits, shell->origin, spec);
    cJSON_Delete(machine->kubelet_config);
    machine->kubelet_config = TAKE(edited);
}

static bool is_kept(const char *path)
{
    return !text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH) && !text_after(path, "/dev/");
}

static ScriptFile *add_file(Machine *machine, const char *path)
{
    (void)json_index_set(&machine->file_index, machine->file_numbers, path,
                         cJSON_CreateNumber((double)machine->file_count));
    ScriptFile *file = ARRAY_APPEND(machine->files, machine->file_count);
    file->path = xstrdup(path);
    return file;
}

static void forget_file(Machine *machine, ScriptFile *file)
{
    if (!file)
        return;
    file->used = true;
    (void)json_index_set(&machine->file_index, machine->file_numbers, file->path,
                         cJSON_CreateNull());
}

void files_truncate(Shell *shell, const char *path)
{
    ScriptFile *file = files_find(shell, path);
    if (file)
        buffer_clear(&file->text);
    else if (text_equal(path, BOOTSTRAP_SCRIPT_PATH) && shell_spend(shell, FILE_WORK))
        (void)add_file(shell->machine, path);
}

void files_append(Shell *shell, const char *path, const char *text)
{
    if (text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH))
        edit_kubelet_config(shell, text);
    else if (files_is_watched(path))
        files_lose_edit(shell, path, NULL);
    ScriptFile *file = files_find(shell, path);
    if (text_after(text, STAND_IN_START)) {
        forget_file(shell->machine, file);
        return;
    }
    if (!is_kept(path) || !shell_spend(shell, FILE_WORK + strlen(text)))
        return;

    if (!file) {
        AUTO_FREE char *on_image =
            text_equal(path, BOOTSTRAP_SCRIPT_PATH) ? files_read(shell, path) : NULL;
        file = add_file(shell->machine, path);
        buffer_add(&file->text, on_image ? on_image : "");
    }
    if (file->text.size == 0 || !file->origin.source) {
        file->origin = shell->origin;
        file->origin.line = shell->input_line ? shell->input_line : shell->origin.line;
    }
    buffer_add(&file->text, text);
    file->used = false;
    effects_note_write(shell, path, text);
    settings_note_file(shell, path, text);
}

char *files_read(Shell *shell, const char *path)
{
    if (text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH))
        return shell->machine->kubelet_config ? json_compact(shell->machine->kubelet_config)
                                              : xstrdup("{}");
    const ScriptFile *file = files_find(shell, path);
    Buffer text = {0};
    if (file && shell_spend(shell, file->text.size))
        buffer_add(&text, buffer_text(&file->text));
    else if (text_equal(path, BOOTSTRAP_SCRIPT_PATH))
        buffer_add(&text, template_text("templates/bootstrap.sh"));
    else
        value_add_unknown(&text, path_name(path));
    return buffer_take(&text);
}

/* Leaves out each line with a value that only the node knows, and keeps the others' numbers. */
static void take_document(Shell *shell, ScriptFile *file)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_FREE char *copy = xstrdup(buffer_text(&file->text));
    shell->origin = file->origin;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")); shell->origin.line++) {
        if (value_is_known(line)) {
            buffer_add(&text, line);
        } else {
            shell_lost(shell, "a value in %s", file->path);
            shell->machine->findings->cluster_unknown = true;
        }
        buffer_add_char(&text, '\n');
    }
    Fragments *fragments = &shell->machine->findings->fragments;
    char *from_json = json_text_as_yaml(buffer_text(&text));
    *ARRAY_APPEND(fragments->items, fragments->count) =
        (Fragment){file->origin, .text = from_json ? from_json : buffer_take(&text)};
    file->used = true;
}

void files_take_documents(Shell *shell, const char *path)
{
    Origin origin = shell->origin;
    AUTO_FREE char *folder = xasprintf("%s%s", path, text_ends_with(path, "/") ? "" : "/");
    AUTO_LIST StringList paths = {0};
    for (size_t i = 0; i < shell->machine->file_count; i++) {
        const ScriptFile *file = &shell->machine->files[i];
        const char *name = text_after(file->path, folder);
        if (!file->used && (text_equal(file->path, path) ||
                            (name && !strchr(name, '/') && config_file_name(name))))
            list_add(&paths, file->path);
    }
    list_sort(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        ScriptFile *file = files_find(shell, paths.items[i]);
        if (file)
            take_document(shell, file);
    }
    shell->origin = origin;
}
