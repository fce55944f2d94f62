#include "base/file.h"
#include "base/spelling.h"
#include "config/shell/shell.h"

#define EFFECT_WORK 64
/* These only look at the paths that they are given, or use them at another time. */
#define ONLY_LOOK                                                                                  \
    "cat ls stat df du grep head tail diff cmp find findmnt mountpoint lsblk logger sed jq rm "    \
    "readlink realpath dirname basename systemd-run crontab at swapoff umount sysctl"
#define WRITE_THE_LAST "ln cp mv rsync mount"

static void effects_add(Shell *shell, EffectKind kind, const char *path)
{
    Machine *machine = shell->machine;
    ScriptEffects *effects = machine->options->ret_effects;
    if (!shell_spend(shell, EFFECT_WORK + strlen(path)) || !effects)
        return;
    char *shown = xstrdup(path);
    for (char *mark = shown; (mark = strpbrk(mark, UNKNOWN_OPEN UNKNOWN_CLOSE));)
        *mark = *mark == UNKNOWN_OPEN[0] ? '<' : '>';
    *ARRAY_APPEND(effects->items, effects->count) =
        (Effect){kind, shown, shell->origin, !machine->has_local_disks && !shell->background};
}

static bool lists_swap(const char *fstab)
{
    AUTO_LIST StringList lines = {0};
    list_split(&lines, fstab, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList fields = {0};
        list_split(&fields, lines.items[i], " \t");
        if (fields.count > 2 && *fields.items[0] != '#' && text_equal(fields.items[2], "swap") &&
            (fields.count == 3 || !strstr(fields.items[3], "noauto")))
            return true;
    }
    return false;
}

void effects_note_write(Shell *shell, const char *path, const char *text)
{
    effects_add(shell, EFFECT_WRITE, path);
    if (text_equal(path, "/etc/fstab") && lists_swap(text))
        effects_add(shell, EFFECT_SWAP_ON, path);
}

static void note_swap_command(Shell *shell, const Call *call, EffectKind kind)
{
    for (size_t i = 1; i < call->count; i++) {
        const char *word = call->words[i];
        if (spelling_is_listed("-p --priority -o --options", word))
            i++;
        else if (text_equal(word, "--all") || (*word == '-' && word[1] != '-' && strchr(word, 'a')))
            effects_add(shell, kind, kind == EFFECT_SWAP_ON ? "/etc/fstab" : "");
        else if (*word != '-')
            effects_add(shell, kind, word);
    }
}

static void note_swap_units(Shell *shell, const Call *call)
{
    const StringList words = {call->words, call->count};
    if (!list_contains(&words, "start") && !list_contains(&words, "restart") &&
        !list_contains(&words, "enable"))
        return;
    for (size_t i = 1; i < call->count; i++) {
        if (text_ends_with(call->words[i], ".swap") ||
            text_after(call->words[i], "systemd-zram-setup@"))
            effects_add(shell, EFFECT_SWAP_ON, call->words[i]);
    }
}

static void note_paths(Shell *shell, const Call *call, size_t first)
{
    for (size_t i = first; i < call->count; i++) {
        const char *word = call->words[i];
        const char *equals = strchr(word, '=');
        if (*word == '/' || (equals && equals[1] == '/' && !text_after(word, "if=")))
            effects_add(shell, EFFECT_WRITE, *word == '/' ? word : equals + 1);
    }
}

void effects_note_call(Shell *shell, const Call *call)
{
    const char *name = path_name(call->words[0]);
    if (text_equal(name, "setup-local-disks"))
        shell->machine->has_local_disks = true;
    else if (text_equal(name, "swapon"))
        note_swap_command(shell, call, EFFECT_SWAP_ON);
    else if (text_equal(name, "swapoff") && shell->doubt == 0)
        note_swap_command(shell, call, EFFECT_SWAP_OFF);
    else if (text_equal(name, "systemctl"))
        note_swap_units(shell, call);
    /* `git config` and its like only record a path. */
    else if (call->count > 1 && !text_equal(call->words[1], "config") &&
             !spelling_is_listed(ONLY_LOOK " tee bootstrap.sh", name))
        note_paths(shell, call, spelling_is_listed(WRITE_THE_LAST, name) ? call->count - 1 : 1);
}

bool script_effects_may_set(const ScriptEffects *effects, const char *name)
{
    for (size_t i = 0; i < effects->editing_scripts.count; i++) {
        if (strstr(effects->editing_scripts.items[i], name))
            return true;
    }
    return false;
}

void script_effects_clear(ScriptEffects *effects)
{
    for (size_t i = 0; i < effects->count; i++)
        free(effects->items[i].path);
    free(effects->items);
    list_clear(&effects->editing_scripts);
    *effects = (ScriptEffects){0};
}
