/* Each of these was seen to keep the CRI plugin of containerd 1.7.24 or 2.1.9 from loading. */
#include "base/spelling.h"
#include "base/version.h"
#include "config/validate.h"
#include "config/validate_services.h"
#include "types/containerd_schema.h"

#define FIELD "containerd.config"

typedef struct CriSettings {
    const cJSON *images;
    const cJSON *runtime;
    bool has_config_path;
    bool has_imports;
} CriSettings;

/* A file that containerd imports can put either conflict right, and may be on the AMI. */
#define report_conflict(merge, may_import, fix, ...)                                               \
    diagnostics_add((merge)->diagnostics, (may_import) ? SEVERITY_WARNING : SEVERITY_ERROR,        \
                    "conflict", merge_origin_of(merge, FIELD), fix, __VA_ARGS__)

static void check_mirrors(Merge *merge, const CriSettings *cri)
{
    if (cri->has_config_path && cJSON_GetArraySize(json_at(cri->images, "registry.mirrors")) > 0)
        report_conflict(merge, cri->has_imports,
                        "have a script write /etc/containerd/certs.d/REGISTRY/hosts.toml instead, "
                        "or set config_path = \"\" in the table registry",
                        "containerd serves no pods with both registry.mirrors and config_path, "
                        "which is set by default");
}

static bool script_writes_drop_in(const Merge *merge)
{
    for (size_t i = 0; i < merge->effects.count; i++) {
        if (text_after(merge->effects.items[i].path, "/etc/containerd/conf.d/"))
            return true;
    }
    return false;
}

static void check_default_runtime(Merge *merge, const CriSettings *cri)
{
    const char *name = json_string(cri->runtime, "containerd.default_runtime_name");
    bool may_import = merge_may_import_conf_d(merge);
    if (name && !spelling_is_listed("runc nvidia", name) &&
        !json_member(json_at(cri->runtime, "containerd.runtimes"), name) &&
        !script_effects_may_set(&merge->effects, name) &&
        !(may_import && script_writes_drop_in(merge)))
        report_conflict(
            merge, may_import, "add its table under containerd.runtimes, or name runc or nvidia",
            "containerd serves no pods, since default_runtime_name '%.100s' is not among its "
            "runtimes%s",
            name, may_import ? ", unless a file in /etc/containerd/conf.d adds it" : "");
}

/* containerd 1 stops over these and containerd 2 drops them, so neither does what was meant. */
static void report_obsolete(Merge *merge, const char *setting, const char *fix)
{
    const Facts *facts = merge->options->facts;
    if (facts && facts->containerd_version && !version_at_least(facts->containerd_version, "2"))
        field_error(merge, FIELD, "containerd-schema", fix,
                    "containerd %s serves no pods with %.200s", facts->containerd_version, setting);
    else
        field_warning(merge, FIELD, "containerd-schema", fix,
                      "containerd 2 ignores %.200s, and containerd 1 serves no pods with it",
                      setting);
}

static void check_obsolete(Merge *merge, const cJSON *plugins, const CriSettings *cri)
{
    const cJSON *hosts = json_at(cri->images, "registry.configs"), *host = NULL;
    cJSON_ArrayForEach (host, hosts) {
        if (cri->has_config_path && json_member(host, "tls"))
            report_obsolete(merge, "registry.configs.HOST.tls beside config_path",
                            "have a script write it to /etc/containerd/certs.d/HOST/hosts.toml");
    }
    if (json_bool(json_member(plugins, CRI_OLD_PLUGIN), "systemd_cgroup", false))
        report_obsolete(merge, "systemd_cgroup", "remove it; the runtimes use systemd already");
    if (json_member(plugins, "cri"))
        report_obsolete(merge, "the table plugins.cri", "write plugins.\"" CRI_OLD_PLUGIN "\"");
}

void validate_containerd(Merge *merge, const Config *config)
{
    if (!config->containerd_toml)
        return;
    AUTO_JSON cJSON *settings = containerd_parse(config->containerd_toml);
    const cJSON *plugins = json_member(settings, "plugins");
    bool is_split = containerd_names_new_plugins(config->containerd_toml);
    CriSettings cri = {json_member(plugins, is_split ? CRI_IMAGES_PLUGIN : CRI_OLD_PLUGIN),
                       json_member(plugins, is_split ? CRI_RUNTIME_PLUGIN : CRI_OLD_PLUGIN),
                       .has_imports = cJSON_GetArraySize(json_member(settings, "imports")) > 0};

    /* Another file can replace the defaults, or whole tables. */
    bool has_other_files = config->bootstrap_script.containerd_config_file || cri.has_imports;
    const char *config_path = json_string(cri.images, "registry.config_path");
    cri.has_config_path =
        (config_path ? *config_path != '\0' : !config->bootstrap_script.containerd_config_file) &&
        !script_effects_may_set(&merge->effects, "config_path");
    check_mirrors(merge, &cri);
    check_obsolete(merge, plugins, &cri);
    if (!has_other_files && !config->bootstrap_script.enabled)
        check_default_runtime(merge, &cri);
}
