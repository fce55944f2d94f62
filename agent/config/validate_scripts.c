#include <fnmatch.h>

#include "config/validate_services.h"
#include "types/containerd_schema.h"

#define CONTAINERD_DIRECTORY "/etc/containerd/"

#define warn_of(merge, effect, code, ...)                                                          \
    diagnostics_add((merge)->diagnostics, SEVERITY_WARNING, code, (effect)->origin, __VA_ARGS__)

static bool kubelet_allows_swap(const Merge *merge, const Config *config)
{
    const char *flag = config_kubelet_flag(config, "fail-swap-on");
    if (flag)
        return strchr("0fF", *flag);
    return !json_bool(config->kubelet.config, "failSwapOn", true) ||
           script_effects_may_set(&merge->effects, "failSwapOn") ||
           script_effects_may_set(&merge->effects, "fail-swap-on");
}

static void check_swap(Merge *merge, const Config *config)
{
    AUTO_JSON cJSON *turned_off = cJSON_CreateObject();
    AUTO_JSON_INDEX JsonIndex index = {0};
    const Effect *left_on = NULL;
    for (size_t i = merge->effects.count; i-- > 0;) {
        const Effect *effect = &merge->effects.items[i];
        if (effect->kind == EFFECT_SWAP_OFF && !*effect->path)
            break;
        if (effect->kind == EFFECT_SWAP_OFF)
            (void)json_index_set(&index, turned_off, effect->path, cJSON_CreateTrue());
        else if (effect->kind == EFFECT_SWAP_ON &&
                 !json_index_find(&index, turned_off, effect->path))
            left_on = effect;
    }
    if (left_on && !kubelet_allows_swap(merge, config))
        warn_of(merge, left_on, "swap", "set failSwapOn: false under spec.kubelet.config",
                "this turns swap on (%s), and the kubelet exits on a machine with swap unless "
                "failSwapOn is false",
                left_on->path);
}

/* An array is mounted on 0, and single disks on 1 and up. */
static bool is_on_local_disks(const InstanceConfig *instance, const char *path)
{
    AUTO_FREE char *base = xstrdup(instance->mount_path);
    while (text_ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    const char *rest = text_after(path, base);
    if (!rest || *rest != '/')
        return false;
    rest += strspn(rest, "/");
    size_t digits = strspn(rest, "0123456789");
    return digits > 0 && digits == strcspn(rest, "/") &&
           (*rest == '0') == (instance->disk_strategy != DISKS_MOUNT);
}

static void check_local_disks(Merge *merge, const Config *config)
{
    /* Without that wait the two run side by side, and a script can wait for the mount. */
    if (config->instance.disk_strategy == DISKS_UNTOUCHED || !config->wait_for_scripts)
        return;
    for (size_t i = 0; i < merge->effects.count; i++) {
        const Effect *effect = &merge->effects.items[i];
        if (effect->kind != EFFECT_WRITE || !effect->before_disks ||
            !is_on_local_disks(&config->instance, effect->path))
            continue;
        warn_of(merge, effect, "script-no-effect",
                config->bootstrap_script.enabled ? "move it after the call of bootstrap.sh"
                                                 : "call 'gpuboot status --wait' before it",
                "%s is used before the local disks are mounted, and they then hide what was put "
                "there",
                effect->path);
        return;
    }
}

static void list_imports(const Merge *merge, const Config *config, StringList *ret)
{
    AUTO_JSON cJSON *settings = containerd_parse(config->containerd_toml);
    json_strings(settings, "imports", ret);
    if (config->bootstrap_script.enabled && !json_member(settings, "imports"))
        list_add(ret, "config.d/*.toml");
    if (merge_may_import_conf_d(merge))
        list_add(ret, "conf.d/*.toml");
}

/* name is below containerd's directory, where relative imports start too. */
static bool is_imported(const StringList *imports, const char *name)
{
    for (size_t i = 0; i < imports->count; i++) {
        const char *pattern = imports->items[i];
        const char *below = text_after(pattern, *pattern == '/' ? CONTAINERD_DIRECTORY : "./");
        if (fnmatch(below ? below : pattern, name, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static void check_containerd_drop_ins(Merge *merge, const Config *config)
{
    if (merge->effects.count == 0 || config->bootstrap_script.containerd_config_file ||
        script_effects_may_set(&merge->effects, "imports"))
        return;
    AUTO_LIST StringList imports = {0};
    list_imports(merge, config, &imports);
    for (size_t i = 0; i < merge->effects.count; i++) {
        const Effect *effect = &merge->effects.items[i];
        const char *name = text_after(effect->path, CONTAINERD_DIRECTORY);
        if (effect->kind == EFFECT_WRITE && name && strstr(name, ".d/") &&
            !text_after(name, "certs.d/") && !text_ends_with(name, "/hosts.toml") &&
            (text_ends_with(name, ".toml") || text_ends_with(name, ".conf")) &&
            !is_imported(&imports, name))
            warn_of(merge, effect, "script-no-effect",
                    "move its settings to spec.containerd.config",
                    "containerd never reads %s, since its config.toml does not import that file",
                    effect->path);
    }
}

void validate_scripts(Merge *merge, const Config *config)
{
    check_swap(merge, config);
    check_local_disks(merge, config);
    check_containerd_drop_ins(merge, config);
}
