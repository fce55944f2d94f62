/* The variables of bootstrap.sh that scripts set, and that never reach it. */
#include "config/bootstrap_call.h"
#include "config/shell/shell.h"
#include "config/shell/words.h"

/* The name as bootstrap.sh's table has it, or NULL. Other programs have two of them too. */
static const char *known_name(const char *text, size_t length)
{
    const char *name = NULL;
    for (size_t i = 0; (name = bootstrap_variable(i)); i++) {
        if (strlen(name) == length && strncmp(name, text, length) == 0)
            break;
    }
    return text_equal(name, "CLUSTER_ID") || text_equal(name, "API_RETRY_ATTEMPTS") ? NULL : name;
}

/* A variable ends with its part, but a file stays. */
static bool is_seen_in(const Setting *setting, int part)
{
    return setting->path || setting->origin.part == part;
}

static void note(Shell *shell, const char *name, const char *path)
{
    Machine *machine = shell->machine;
    for (size_t i = 0; i < machine->setting_count; i++) {
        if (machine->settings[i].name == name &&
            is_seen_in(&machine->settings[i], shell->origin.part))
            return;
    }
    *ARRAY_APPEND(machine->settings, machine->setting_count) =
        (Setting){name, shell->origin, .path = xstrdup(path)};
}

void settings_note_variable(Shell *shell, const Variable *variable)
{
    const char *name = known_name(variable->name, strlen(variable->name));
    if (name && variable->values.count > 0 && *variable->values.items[0])
        note(shell, name, NULL);
}

void settings_note_file(Shell *shell, const char *path, const char *text)
{
    static const char *const leads[] = {"export ", "Environment=", "\"", "'"};
    if (!text_after(path, "/etc/") && !text_after(path, "/root/."))
        return;
    for (const char *line = text; *line; line = strchrnul(line, '\n')) {
        line += strspn(line, " \t\n");
        for (size_t i = 0; i < ARRAY_SIZE(leads); i++)
            line = text_after(line, leads[i]) ? text_after(line, leads[i]) : line;
        size_t length = script_name_length(line);
        const char *name = line[length] == '=' ? known_name(line, length) : NULL;
        if (name)
            note(shell, name, path);
    }
}

void settings_note_arrival(Shell *shell, const char *name)
{
    for (size_t i = 0; i < shell->machine->setting_count; i++) {
        Setting *setting = &shell->machine->settings[i];
        setting->arrived |=
            text_equal(setting->name, name) && is_seen_in(setting, shell->origin.part);
    }
}

/* Even in text that the shell leaves alone, since envsubst or systemd may fill it in. */
static bool is_used_by(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name));) {
        bool is_read = (at > text && at[-1] == '$') ||
                       (at > text + 1 && text_after(at - 2, "${")) ||
                       (at > text + 2 && text_after(at - 3, "${#"));
        if (is_read && script_name_length(at) == length)
            return true;
        /* A line that adds to the variable is no use of it. */
        at = at[length] == '=' ? at + strcspn(at, ";\n") : at + length;
    }
    return false;
}

static void report(Shell *shell, const Setting *setting)
{
    shell->origin = setting->origin;
    if (!shell->machine->findings->calls_bootstrap)
        shell_warn(shell, "script-no-effect",
                   text_equal(setting->name, "KUBELET_EXTRA_ARGS")
                       ? "move its flags to spec.kubelet.flags"
                       : "remove it, or give the setting in the NodeConfig or GpuNode",
                   "%s has no effect: it belongs to bootstrap.sh, which no script here calls",
                   setting->name);
    /* The kubelet's unit in that script's layout reads KUBELET_EXTRA_ARGS itself. */
    else if (!setting->path || !strstr(setting->path, "kubelet"))
        shell_warn(shell, "script-no-effect",
                   "pass it as a flag in the part that calls bootstrap.sh",
                   "%s never reaches bootstrap.sh, which gets only what its own part has exported "
                   "before the call, and not through sudo",
                   setting->name);
}

void settings_report(Shell *shell, const ScriptPart *parts, size_t count)
{
    for (size_t i = 0; i < shell->machine->setting_count; i++) {
        const Setting *setting = &shell->machine->settings[i];
        bool is_used = setting->arrived;
        for (size_t part = 0; part < count && !is_used; part++)
            is_used = is_seen_in(setting, parts[part].origin.part) &&
                      is_used_by(parts[part].text, setting->name);
        if (!is_used)
            report(shell, setting);
    }
}
