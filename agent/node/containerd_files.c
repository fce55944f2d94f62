#include "node/containerd_files.h"

#include "base/version.h"
#include "format/template.h"
#include "format/toml.h"
#include "node/pause_image.h"
#include "node/registry_hosts.h"
#include "types/containerd_schema.h"
#include "types/paths.h"

#define NVIDIA_RUNTIME_PATH "/usr/bin/nvidia-container-runtime"
#define DROP_IN_DIRECTORY UNIT_DIRECTORY "/containerd.service.d"

bool containerd_uses_soci(const Config *config, const Facts *facts)
{
    return config->fast_image_pull && facts->has_soci && facts->cpu_count >= 4 &&
           facts->memory_mib >= 7 * 1024;
}

/* containerd 2 reads schema 2 as well, and migrates it as it starts. */
static int choose_schema(const Config *config, const Facts *facts, const char *base,
                         const cJSON *given)
{
    AUTO_FREE char *text = xasprintf("%s\n%s", base ? base : "",
                                     config->containerd_toml ? config->containerd_toml : "");
    if (!version_at_least(facts->containerd_version, "2"))
        return 2;
    if (containerd_names_new_plugins(text))
        return 3;
    const cJSON *version = json_member(given, "version");
    return strstr(text, CRI_OLD_PLUGIN) || (version && text_equal(version->valuestring, "2")) ? 2
                                                                                              : 3;
}

static cJSON *plugin(cJSON *settings, const char *name)
{
    cJSON *plugins = json_ensure_object(settings, "plugins");
    if (!cJSON_IsObject(json_member(plugins, name)))
        json_set(plugins, name, cJSON_CreateObject());
    return json_member(plugins, name);
}

static void set_flag(cJSON *table, const char *key, bool value)
{
    json_set(table, key, cJSON_CreateBool(value));
}

static void add_runtime(cJSON *cri, const char *name, const char *program, bool has_base_spec)
{
    cJSON *runtime = json_ensure_object(json_ensure_object(cri, "containerd.runtimes"), name);
    json_set_string(runtime, "runtime_type", "io.containerd.runc.v2");
    json_set_string(runtime, "base_runtime_spec", has_base_spec ? CONTAINERD_BASE_SPEC_PATH : NULL);
    json_set_string(json_ensure_object(runtime, "options"), "BinaryName", program);
    set_flag(json_member(runtime, "options"), "SystemdCgroup", true);
}

static bool has_base_spec(const Config *config)
{
    return !config->bootstrap_script.enabled || config->base_runtime_spec;
}

static bool has_managed_gpus(const Config *config, const Facts *facts)
{
    return config->gpu.enabled && facts->gpu_count > 0;
}

static void set_gpu_runtimes(const Config *config, const Facts *facts, cJSON *cri)
{
    const char *program =
        facts->nvidia_runtime_path ? facts->nvidia_runtime_path : NVIDIA_RUNTIME_PATH;
    add_runtime(cri, "runc", facts->runc_path, has_base_spec(config));
    add_runtime(cri, "nvidia", program, has_base_spec(config));
    json_set_string(json_member(cri, "containerd"), "default_runtime_name",
                    config->gpu.nvidia_default_runtime ? "nvidia" : "runc");
    set_flag(cri, "enable_cdi", true);
}

static void set_runtime_defaults(const Config *config, const Facts *facts, cJSON *cri)
{
    /* nodeadm takes the NVIDIA runtime wherever it is installed; bootstrap.sh wants a GPU too. */
    bool nvidia = facts->nvidia_runtime_path && !has_managed_gpus(config, facts) &&
                  (!config->bootstrap_script.enabled || facts->gpu_count > 0);
    const char *name = nvidia ? "nvidia" : "runc";
    add_runtime(cri, name, nvidia ? facts->nvidia_runtime_path : facts->runc_path,
                has_base_spec(config));
    json_set_string(json_member(cri, "containerd"), "default_runtime_name", name);
    set_flag(cri, "enable_cdi", version_at_least(facts->kubelet_version, "1.32"));
    json_set_string(json_ensure_object(cri, "cni"), "bin_dir", "/opt/cni/bin");
    json_set_string(json_member(cri, "cni"), "conf_dir", "/etc/cni/net.d");
}

static void set_image_defaults(const Config *config, const Facts *facts, int schema,
                               cJSON *settings)
{
    AUTO_FREE char *sandbox = pause_image_name(config, facts);
    cJSON *images = plugin(settings, schema == 3 ? CRI_IMAGES_PLUGIN : CRI_OLD_PLUGIN);
    cJSON *unpacking = schema == 3 ? images : json_ensure_object(images, "containerd");
    if (schema == 3)
        json_set_string(json_ensure_object(images, "pinned_images"), "sandbox", sandbox);
    else
        json_set_string(images, "sandbox_image", sandbox);
    json_set_string(json_ensure_object(images, "registry"), "config_path",
                    REGISTRY_HOSTS_DIRECTORIES);
    set_flag(unpacking, "discard_unpacked_layers", true);
    if (!containerd_uses_soci(config, facts))
        return;

    json_set_string(unpacking, "snapshotter", "soci");
    set_flag(unpacking, "disable_snapshot_annotations", false);
    cJSON *proxy = json_ensure_object(settings, "proxy_plugins.soci");
    json_set_string(proxy, "type", "snapshot");
    json_set_string(proxy, "address", SOCI_SOCKET_PATH);
    json_set_string(json_ensure_object(proxy, "exports"), "root", "/var/lib/soci-snapshotter-grpc");
}

static void set_defaults(const Config *config, const Facts *facts, int schema, cJSON *settings)
{
    json_set_string(settings, "root", "/var/lib/containerd");
    json_set_string(settings, "state", "/run/containerd");
    json_set_string(json_ensure_object(settings, "grpc"), "address", CONTAINERD_SOCKET_PATH);
    if (config->bootstrap_script.enabled)
        json_set(settings, "imports",
                 cJSON_CreateStringArray((const char *[]){"/etc/containerd/config.d/*.toml"}, 1));
    set_image_defaults(config, facts, schema, settings);
    set_runtime_defaults(config, facts,
                         plugin(settings, schema == 3 ? CRI_RUNTIME_PLUGIN : CRI_OLD_PLUGIN));
}

static int make_settings(const Config *config, const Facts *facts, const char *base, cJSON **ret,
                         Error *err)
{
    AUTO_JSON cJSON *settings = NULL;
    AUTO_JSON cJSON *given = NULL;
    if (toml_parse(base ? base : "", &settings, NULL, err) < 0 ||
        toml_parse(config->containerd_toml ? config->containerd_toml : "", &given, NULL, err) < 0)
        return error_code(err);

    int schema = choose_schema(config, facts, base, base ? settings : given);
    if (!base)
        set_defaults(config, facts, schema, settings);
    if (has_managed_gpus(config, facts))
        set_gpu_runtimes(config, facts,
                         plugin(settings, schema == 3 ? CRI_RUNTIME_PLUGIN : CRI_OLD_PLUGIN));
    json_merge(settings, given);
    registry_hosts_keep_readable(settings, schema, facts->containerd_version);
    json_set(settings, "version", cJSON_CreateRaw(schema == 3 ? "3" : "2"));
    *ret = TAKE(settings);
    return 0;
}

static void render_units(const Config *config, const Facts *facts, NodeFiles *files)
{
    if (!facts->has_containerd_unit)
        node_files_add_unit(files, UNIT_DIRECTORY "/containerd.service", "units/containerd.service",
                            "containerd", facts->containerd_path);
    if (!facts->has_kubelet_unit)
        node_files_add(files, NODE_FILE_TEXT, DROP_IN_DIRECTORY "/00-runtime-slice.conf",
                       xstrdup(template_text("units/containerd-slice.conf")));

    const char *soci_drop_in = DROP_IN_DIRECTORY "/10-soci-snapshotter.conf";
    if (!containerd_uses_soci(config, facts)) {
        node_files_add(files, NODE_FILE_ABSENT_IF_OURS, soci_drop_in, NULL);
        return;
    }
    AUTO_JSON cJSON *soci = template_tree("templates/soci.yaml");
    node_files_add(files, NODE_FILE_TEXT, "/etc/soci-snapshotter-grpc/config.toml",
                   toml_format(soci));
    node_files_add(files, NODE_FILE_TEXT, soci_drop_in,
                   xstrdup(template_text("units/containerd-soci.conf")));
}

int containerd_render(const Config *config, const Facts *facts, const char *base, NodeFiles *files,
                      Error *err)
{
    AUTO_JSON cJSON *settings = NULL;
    if (make_settings(config, facts, base, &settings, err) < 0)
        return error_code(err);
    NodeFile *file =
        node_files_add(files, NODE_FILE_TEXT, CONTAINERD_CONFIG_PATH, toml_format(settings));
    if (strcasestr(file->content, "auth"))
        file->mode = 0600;

    if (has_base_spec(config)) {
        AUTO_JSON cJSON *spec = template_tree("templates/base-runtime-spec.yaml");
        if (config->base_runtime_spec)
            json_merge(spec, config->base_runtime_spec);
        node_files_add_json(files, CONTAINERD_BASE_SPEC_PATH, spec);
    }
    render_units(config, facts, files);
    return 0;
}
