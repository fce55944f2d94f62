#include "types/config.h"

#include "base/duration.h"
#include "base/file.h"
#include "base/spelling.h"
#include "base/words.h"

static int choice_at(const cJSON *object, const char *path, const char *choices)
{
    return spelling_index(choices, json_string(object, path));
}

static ClusterConfig open_cluster(const cJSON *cluster)
{
    return (ClusterConfig){
        .name = json_string(cluster, "name"),
        .endpoint = json_string(cluster, "apiServerEndpoint"),
        .certificate_authority = json_string(cluster, "certificateAuthority"),
        .cidr = json_string(cluster, "cidr"),
        .id = json_string(cluster, "id"),
        .outpost = json_bool(cluster, "enableOutpost", false),
    };
}

static KubeletConfig open_kubelet(const cJSON *kubelet)
{
    KubeletConfig view = {
        .config = json_member(kubelet, "config"),
        .max_pods = json_int(kubelet, "maxPods", 0),
        .has_pod_pids_limit = json_member(kubelet, "podPidsLimit") != NULL,
        .pod_pids_limit = json_int(kubelet, "podPidsLimit", 0),
        .labels = json_member(kubelet, "labels"),
        .max_pods_expression = json_string(kubelet, "maxPodsExpression"),
    };
    taints_from_json(json_member(kubelet, "taints"), &view.taints);

    AUTO_LIST StringList quoted = {0};
    json_strings(kubelet, "flags", &quoted);
    for (size_t i = 0; i < quoted.count; i++)
        words_split(&view.flags, quoted.items[i]);
    return view;
}

static InstanceConfig open_instance(const cJSON *instance)
{
    InstanceConfig view = {
        .disk_strategy = choice_at(instance, "localStorage.strategy", "- " DISK_STRATEGY_NAMES),
        .mount_path = json_string(instance, "localStorage.mountPath"),
        .environment = json_member(instance, "environment"),
    };
    view.mount_path = view.mount_path ? view.mount_path : DISKS_DEFAULT_MOUNT_PATH;
    json_strings(instance, "localStorage.disabledMounts", &view.disabled_mounts);
    json_strings(instance, "network.nameservers", &view.nameservers);
    json_strings(instance, "network.domains", &view.domains);
    return view;
}

static InstallConfig open_install(const cJSON *section)
{
    return (InstallConfig){
        .version = json_string(section, "version"),
        .source = choice_at(section, "source", INSTALL_SOURCE_NAMES " archive"),
        .url = json_string(section, "url"),
        .sha256 = json_string(section, "sha256"),
        .key = json_string(section, "key"),
    };
}

bool install_is_runfile(const InstallConfig *install)
{
    if (install->source != SOURCE_AUTO)
        return install->source == SOURCE_RUNFILE;
    return install->sha256 || (install->url && (text_ends_with(install->url, ".run") ||
                                                strstr(install->url, ".run?")));
}

static SharingConfig open_sharing(const cJSON *sharing)
{
    SharingMode mode = choice_at(sharing, "mode", SHARING_MODE_NAMES);
    if (mode == SHARING_NONE)
        return (SharingConfig){.replicas = 1};
    return (SharingConfig){
        .mode = mode,
        .replicas = (int)json_int(sharing, "replicas", 1),
        .section = sharing,
        .rename_by_default = json_bool(sharing, "renameByDefault", false),
        .fail_requests_greater_than_one =
            json_bool(sharing, "failRequestsGreaterThanOne", mode == SHARING_MPS),
    };
}

static MigConfig open_mig(const cJSON *mig)
{
    const char *filling = json_string(mig, "profile");
    MigConfig view = {
        .fill = filling != NULL,
        .mixed = text_equal(json_string(mig, "strategy"), "mixed"),
    };
    if (filling)
        list_add(&view.profiles, filling);
    else
        json_strings(mig, "profile", &view.profiles);
    return view;
}

static GpuConfig open_gpu(const cJSON *gpu)
{
    Offerer offerer = choice_at(gpu, "devicePlugin", OFFERER_NAMES);
    bool external = offerer == OFFERER_OTHER_PLUGIN;
    const char *runtime = json_string(gpu, "defaultRuntime");
    return (GpuConfig){
        .enabled = gpu != NULL,
        .driver = open_install(json_member(gpu, "driver")),
        .modules = choice_at(gpu, "driver.modules", MODULE_FLAVOUR_NAMES),
        .graphics = json_bool(gpu, "driver.graphics", false),
        .toolkit = open_install(json_member(gpu, "toolkit")),
        .cuda = open_install(json_member(gpu, "cuda")),
        .cuda_install = json_bool(gpu, "cuda.install", false),
        .sharing = open_sharing(json_member(gpu, "sharing")),
        .mig = open_mig(json_member(gpu, "mig")),
        .health = health_config_open(json_member(gpu, "health")),
        .offerer = offerer,
        .nvidia_default_runtime = runtime ? text_equal(runtime, "nvidia") : external,
        .chooses_runtime = gpu && !runtime && !external,
        .block_join = json_bool(gpu, "blockJoin", true),
    };
}

static ImageConfig open_image(const cJSON *image)
{
    ImageConfig view = {
        .name = json_string(image, "name"),
        .policy = choice_at(image, "policy", POLICY_NAMES),
    };
    const char *timeout = json_string(image, "timeout");
    (void)duration_parse(timeout ? timeout : IMAGE_DEFAULT_TIMEOUT, &view.timeout_ms);
    return view;
}

static ReportConfig open_report(const cJSON *report)
{
    return (ReportConfig){
        .repair = json_bool(report, "repair", false),
        .stack = json_string(report, "cloudFormation.stack"),
        .resource = json_string(report, "cloudFormation.resource"),
        .hook_name = json_string(report, "lifecycleHook.name"),
        .hook_group = json_string(report, "lifecycleHook.group"),
        .metrics_file = json_string(report, "metricsFile"),
        .bundle = json_string(report, "bundle"),
    };
}

static BootstrapScriptConfig open_bootstrap_script(const cJSON *script)
{
    return (BootstrapScriptConfig){
        .enabled = script != NULL,
        .use_max_pods = json_bool(script, "useMaxPods", true),
        .ipv6 = text_equal(json_string(script, "ipFamily"), "ipv6"),
        .mount_bpf_fs = script && json_bool(script, "mountBpfFs", true),
        .containerd_config_file = json_string(script, "containerdConfigFile"),
        .pause_account = json_string(script, "pauseAccount"),
        .pause_image = json_string(script, "pauseImage"),
        .pause_version = json_string(script, "pauseVersion"),
    };
}

void config_open(Config *ret, cJSON *document, cJSON *origins)
{
    const cJSON *spec = json_member(document, "spec");
    *ret = (Config){
        .document = document,
        .origins = origins ? origins : cJSON_CreateObject(),
        .wait_for_scripts = json_bool(spec, "waitForScripts", true),
        .cluster = open_cluster(json_member(spec, "cluster")),
        .kubelet = open_kubelet(json_member(spec, "kubelet")),
        .containerd_toml = json_string(spec, "containerd.config"),
        .base_runtime_spec = json_at(spec, "containerd.baseRuntimeSpec"),
        .instance = open_instance(json_member(spec, "instance")),
        .instance_id_node_name = json_bool(spec, "featureGates.InstanceIdNodeName", false),
        .fast_image_pull = json_bool(spec, "featureGates.FastImagePull", false),
        .gpu = open_gpu(json_member(spec, "gpu")),
        .serves_pod_pulls = text_equal(json_string(spec, "podPulls"), "gpuboot"),
        .model_directory = json_string(spec, "modelDirectory"),
        .report = open_report(json_member(spec, "report")),
        .pool = pool_config_open(json_member(spec, "pool")),
        .bootstrap_script = open_bootstrap_script(json_member(spec, "bootstrapScript")),
    };

    const cJSON *images = json_member(spec, "images");
    const cJSON *image = NULL;
    cJSON_ArrayForEach (image, images)
        *ARRAY_APPEND(ret->images, ret->image_count) = open_image(image);
    const cJSON *models = json_member(spec, "models"), *model = NULL;
    cJSON_ArrayForEach (model, models)
        *ARRAY_APPEND(ret->models, ret->model_count) = model_config_open(model);
    const cJSON *checks = json_member(spec, "checks"), *check = NULL;
    cJSON_ArrayForEach (check, checks)
        *ARRAY_APPEND(ret->checks, ret->check_count) = user_check_open(check);
}

const char *config_kubelet_flag(const Config *config, const char *name)
{
    AUTO_FREE char *prefix = xasprintf("--%s=", name);
    for (size_t i = config->kubelet.flags.count; i > 0; i--) {
        const char *value = text_after(config->kubelet.flags.items[i - 1], prefix);
        if (value)
            return value;
    }
    return NULL;
}

bool config_has_models_on_local_disks(const Config *config)
{
    return config->instance.disk_strategy != DISKS_UNTOUCHED &&
           (!config->model_directory ||
            path_is_within(config->model_directory, config->instance.mount_path));
}

bool config_set_by_flag(const Config *config, const char *key)
{
    AUTO_FREE char *path = xasprintf("spec.kubelet.%s", key);
    return json_string(json_member(config->origins, path), "flag");
}

void config_clear(Config *config)
{
    cJSON_Delete(config->document);
    cJSON_Delete(config->origins);
    list_clear(&config->kubelet.flags);
    taints_clear(&config->kubelet.taints);
    list_clear(&config->instance.disabled_mounts);
    list_clear(&config->instance.nameservers);
    list_clear(&config->instance.domains);
    list_clear(&config->gpu.mig.profiles);
    pool_config_clear(&config->pool);
    free(config->images);
    for (size_t i = 0; i < config->model_count; i++)
        model_config_clear(&config->models[i]);
    free(config->models);
    list_clear(&config->gpu.health.ignored_xids);
    for (size_t i = 0; i < config->check_count; i++)
        list_clear(&config->checks[i].command);
    free(config->checks);
    *config = (Config){0};
}

char *gpu_device_kind(const GpuConfig *gpu, const char *mig_profile)
{
    if (!mig_profile || !gpu->mig.mixed)
        return xstrdup("gpu");
    char *name = xasprintf("mig-%s", mig_profile);
    for (char *plus = name; (plus = strchr(plus, '+'));)
        *plus = '.';
    return name;
}

void gpu_device_kinds(const GpuConfig *gpu, StringList *ret)
{
    const StringList *profiles = &gpu->mig.profiles;
    for (size_t i = 0; i == 0 || i < profiles->count; i++) {
        AUTO_FREE char *kind = gpu_device_kind(gpu, profiles->count ? profiles->items[i] : NULL);
        if (!list_contains(ret, kind))
            list_add(ret, kind);
    }
}

char *gpu_resource_name(const GpuConfig *gpu, const char *mig_profile)
{
    AUTO_FREE char *kind = gpu_device_kind(gpu, mig_profile);
    return xasprintf(GPU_RESOURCE_PREFIX "%s%s", kind,
                     gpu_sharing_of(gpu, mig_profile).rename_by_default ? ".shared" : "");
}

const cJSON *sharing_entries(const SharingConfig *sharing)
{
    return json_member(sharing->section, "resources");
}

int sharing_entry_replicas(const SharingConfig *sharing, const cJSON *entry)
{
    return (int)json_int(entry, "replicas", sharing->replicas);
}

SharingConfig gpu_sharing_of(const GpuConfig *gpu, const char *mig_profile)
{
    AUTO_FREE char *kind = gpu_device_kind(gpu, mig_profile);
    AUTO_FREE char *name = xasprintf(GPU_RESOURCE_PREFIX "%s", kind);
    SharingConfig own = gpu->sharing;
    const cJSON *entries = sharing_entries(&own), *entry = NULL;
    own.replicas = entries ? 1 : own.replicas;
    own.section = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (text_equal(json_string(entry, "name"), name))
            own.replicas = sharing_entry_replicas(&gpu->sharing, entry);
    }
    return own.replicas > 1 ? own : (SharingConfig){.replicas = 1};
}

bool gpu_has_plain_resource(const GpuConfig *gpu)
{
    return !offerer_uses_dra(gpu->offerer) && !gpu_sharing_of(gpu, NULL).rename_by_default &&
           !(gpu->mig.mixed && gpu->mig.profiles.count > 0);
}

const char *sharing_mode_name(SharingMode mode)
{
    static const char *const names[] = {"none", "time-slicing", "mps"};
    return names[mode];
}
