/* The files that scripts write, as far as their content can be known. */
#include "base/file.h"
#include "config/parts.h"
#include "config/shell/shell.h"
#include "types/paths.h"

#define FILE_WORK 256

ScriptFile *files_find(Shell *shell, const char *path)
{
    Machine *machine = shell->machine;
    if (!shell_spend(shell, machine->file_count))
        return NULL;
    for (size_t i = 0; i < machine->file_count; i++) {
        if (text_equal(machine->files[i].path, path))
            return &machine->files[i];
    }
    return NULL;
}

bool files_is_watched(const char *path)
{
    return text_after(path, "/etc/kubernetes/kubelet/") || text_after(path, "/etc/eks/kubelet/") ||
           text_equal(path, CONTAINERD_CONFIG_PATH) || text_after(path, "/etc/eks/containerd/") ||
           text_after(path, UNIT_DIRECTORY "/kubelet.service") ||
           text_equal(path, "/etc/eks/eni-max-pods.txt");
}

/* Each key that the new text sets anew is one setting of the kubelet. */
static void edit_kubelet_config(Shell *shell, const char *text)
{
    Machine *machine = shell->machine;
    AUTO_JSON cJSON *edited = value_is_known(text) ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    if (!cJSON_IsObject(edited)) {
        shell_lost(shell, "an edit of %s", BOOTSTRAP_KUBELET_CONFIG_PATH);
        return;
    }
    cJSON *spec = cJSON_CreateObject();
    cJSON *changes = json_ensure_object(spec, "kubelet.config");
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, edited) {
        if (!cJSON_Compare(member, json_member(machine->kubelet_config, member->string), true))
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

void files_truncate(Shell *shell, const char *path)
{
    ScriptFile *file = files_find(shell, path);
    if (file)
        *file->text = '\0';
}

void files_append(Shell *shell, const char *path, const char *text)
{
    Machine *machine = shell->machine;
    if (text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH))
        edit_kubelet_config(shell, text);
    else if (files_is_watched(path))
        shell_lost(shell, "an edit of %s", path);
    ScriptFile *file = files_find(shell, path);
    if (!is_kept(path) ||
        !shell_spend(shell, FILE_WORK + strlen(text) + (file ? strlen(file->text) : 0)))
        return;

    if (!file) {
        file = ARRAY_APPEND(machine->files, machine->file_count);
        *file = (ScriptFile){.path = xstrdup(path), .text = xstrdup("")};
    }
    if (!*file->text) {
        file->origin = shell->origin;
        file->origin.line = shell->input_line ? shell->input_line : shell->origin.line;
    }
    AUTO_FREE char *earlier = file->text;
    file->text = xasprintf("%s%s", earlier, text);
    file->used = false;
}

char *files_read(Shell *shell, const char *path)
{
    if (text_equal(path, BOOTSTRAP_KUBELET_CONFIG_PATH))
        return shell->machine->kubelet_config ? json_compact(shell->machine->kubelet_config)
                                              : xstrdup("{}");
    const ScriptFile *file = files_find(shell, path);
    Buffer text = {0};
    if (file && shell_spend(shell, strlen(file->text)))
        buffer_add(&text, file->text);
    else
        value_add_unknown(&text, path_name(path));
    return buffer_take(&text);
}

/* Leaves out each line with a value that only the node knows, and keeps the others' numbers. */
static void take_document(Shell *shell, ScriptFile *file)
{
    Buffer text = {0};
    AUTO_FREE char *copy = xstrdup(file->text);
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
    *ARRAY_APPEND(fragments->items, fragments->count) =
        (Fragment){file->origin, .text = buffer_take(&text)};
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
