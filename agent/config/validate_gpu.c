#include "base/version.h"
#include "catalog/cuda_versions.h"
#include "catalog/gpu_types.h"
#include "catalog/mig_profiles.h"
#include "config/sharing.h"
#include "config/validate.h"
#include "types/containerd_schema.h"

static void check_replicas(Merge *merge, const GpuConfig *gpu)
{
    const cJSON *entries = json_at(merge->spec, "gpu.sharing.resources"), *entry = NULL;
    int64_t common = json_int(merge->spec, "gpu.sharing.replicas", 1), most = entries ? 1 : common;
    const char *follower = NULL;
    cJSON_ArrayForEach (entry, entries) {
        int64_t replicas = json_int(entry, "replicas", common);
        most = replicas > most ? replicas : most;
        if (!json_member(entry, "replicas"))
            follower = json_string(entry, "name");
    }
    const char *path = entries && !follower ? "gpu.sharing.resources" : "gpu.sharing.replicas";
    if (!json_at(merge->spec, "gpu.sharing.mode") && most > 1)
        field_error(merge, path, "missing-field", "set gpu.sharing.mode to time-slicing or mps",
                    "gpu.sharing has replicas but no mode");
    else if (gpu->sharing.mode == SHARING_NONE && (most > 1 || entries))
        field_warning(merge, path, "no-effect", "set gpu.sharing.mode to time-slicing or mps",
                      "%s has no effect with the mode none",
                      most > 1 ? path : "gpu.sharing.resources");
    else if (gpu->sharing.mode != SHARING_NONE && most < 2)
        field_error(merge, "gpu.sharing.mode", "missing-field",
                    entries && !follower
                        ? "give a resource 2 or more, or set the mode to none"
                        : "set gpu.sharing.replicas to 2 or more, or the mode to none",
                    "sharing a GPU needs at least 2 replicas");
    else if (follower && !json_at(merge->spec, "gpu.sharing.replicas"))
        field_error(merge, "gpu.sharing.resources", "missing-field",
                    "give it replicas, or set gpu.sharing.replicas",
                    "the shared resource %s has no replicas", follower);
    else if (entries && !follower && common > 1)
        field_warning(merge, "gpu.sharing.replicas", "no-effect",
                      "remove it, or add the resources that it is meant for to that list",
                      "gpu.sharing.replicas has no effect, since each of gpu.sharing.resources has "
                      "its own and no other is shared");
}

static void check_sharing(Merge *merge, const GpuConfig *gpu)
{
    if (!merge_was_refused(merge, "gpu.sharing.mode") &&
        !merge_was_refused(merge, "gpu.sharing.replicas") &&
        !merge_was_refused(merge, "gpu.sharing.resources"))
        check_replicas(merge, gpu);
    if (gpu->sharing.mode == SHARING_MPS && gpu->mig.profiles.count > 0)
        field_error(merge, "gpu.sharing.mode", "conflict",
                    "use time-slicing to share MIG devices further", "mps cannot be used with MIG");
    bool is_single = !gpu->mig.mixed && !merge_was_refused(merge, "gpu.mig.strategy");
    for (size_t i = 1; i < gpu->mig.profiles.count && is_single; i++) {
        if (!text_equal(gpu->mig.profiles.items[i], gpu->mig.profiles.items[0])) {
            field_error(merge, "gpu.mig.profile", "conflict", "set gpu.mig.strategy: mixed",
                        "the MIG strategy single needs one profile throughout");
            break;
        }
    }
    if (gpu->offerer == OFFERER_OTHER_PLUGIN && gpu->sharing.mode != SHARING_NONE &&
        !merge->options->generating)
        field_warning(merge, "gpu.sharing.mode", "no-effect",
                      "give it the ConfigMap that `gpuboot generate device-plugin` writes",
                      "with devicePlugin: external it is NVIDIA's plugin that shares the GPUs");
    if (gpu->offerer != OFFERER_OTHER_PLUGIN && gpu->nvidia_default_runtime)
        field_warning(merge, "gpu.defaultRuntime", "gpu-leak", "leave gpu.defaultRuntime out",
                      "under the nvidia runtime any CUDA image takes every GPU without asking");
}

static void check_dra(Merge *merge, const GpuConfig *gpu)
{
    const char *kubelet = merge_kubelet_version(merge);
    if (gpu->offerer == OFFERER_OTHER_DRA && gpu->sharing.mode != SHARING_NONE)
        field_warning(merge, "gpu.sharing.mode", "no-effect",
                      "give that driver the same number as consumableShares",
                      "with devicePlugin: none it is NVIDIA's DRA driver that shares the GPUs");
    if (gpu->offerer != OFFERER_DRA)
        return;
    if (!version_at_least(kubelet, "1.34"))
        field_error(merge, "gpu.devicePlugin", "not-supported",
                    "upgrade the cluster, or leave gpu.devicePlugin out",
                    "DRA needs Kubernetes 1.34 or later, and the kubelet is %s", kubelet);
    else if (gpu->sharing.mode != SHARING_NONE && !version_at_least(kubelet, "1.36"))
        field_warning(
            merge, "gpu.sharing.mode", "needs-feature-gate",
            "use 1.36 or later, turn on DRAConsumableCapacity, or leave gpu.devicePlugin out",
            "before Kubernetes 1.36, claims share a GPU only with an alpha feature gate, which EKS "
            "does not have");
    if (gpu->sharing.rename_by_default)
        field_warning(merge, "gpu.sharing.renameByDefault", "no-effect", "remove it",
                      "under DRA a claim names a class, and no resource is renamed");
}

static void check_download(Merge *merge, const char *section, const InstallConfig *install,
                           bool is_file)
{
    AUTO_FREE char *path = xasprintf("%s.url", section);
    AUTO_FREE char *checksum_path = xasprintf("%s.sha256", section);
    if (is_file && install->url && !install->sha256 && !merge_was_refused(merge, checksum_path))
        field_error(merge, path, "missing-field", "add sha256, as sha256sum prints it",
                    "%s would run as root unchecked, since it has no sha256", path);
    if (install->url && text_after(install->url, "s3://") && !is_file &&
        !text_ends_with(install->url, ".json"))
        field_error(merge, path, "not-supported",
                    "give the bucket's https:// address, which a VPC endpoint can serve",
                    "apt and dnf cannot read a repository at an s3:// address");
}

static void check_versions(Merge *merge, const GpuConfig *gpu, const GpuModel *model)
{
    const char *request = gpu->driver.version;
    if (gpu->cuda_install && !gpu->cuda.version)
        field_error(merge, "gpu.cuda.install", "missing-field", "set gpu.cuda.version",
                    "gpu.cuda.install needs a version to install");
    if (!request || *request == '>')
        return;

    long branch = version_part(request, 0);
    long needed = gpu->cuda.version ? cuda_oldest_branch(gpu->cuda.version) : 0;
    AUTO_FREE char *fix = xasprintf("ask for driver %ld or later, or an older CUDA", needed);
    if (branch < needed)
        field_error(merge, "gpu.driver.version", "driver-too-old", fix,
                    "driver %s is too old for CUDA %s", request, gpu->cuda.version);
    if (model && branch < model->oldest_branch)
        field_error(merge, "gpu.driver.version", "driver-too-old", "ask for a newer driver",
                    "the %s needs driver %d or later", model->product, model->oldest_branch);
    if (model && model->newest_branch && branch > model->newest_branch)
        field_error(merge, "gpu.driver.version", "driver-too-new", "ask for an older driver",
                    "no driver after %d runs the %s", model->newest_branch, model->product);
}

static void check_hardware(Merge *merge, const GpuConfig *gpu, const GpuType *type)
{
    const GpuModel *model = type->model;
    if (gpu->modules != MODULES_AUTO && !gpu_model_runs_on(model, gpu->modules))
        field_error(merge, "gpu.driver.modules", "wrong-modules", "leave gpu.driver.modules out",
                    "the %s modules cannot drive the %s of a %s", module_flavour_name(gpu->modules),
                    model->product, type->name);

    int client_limit = model->compute_major * 10 + model->compute_minor >= 75 ? 48 : 16;
    if (gpu->sharing.mode == SHARING_MPS && gpu_sharing_of(gpu, NULL).replicas > client_limit)
        field_error(merge, "gpu.sharing.replicas", "too-many-replicas",
                    "lower the replicas, or use time-slicing",
                    "MPS serves at most %d clients on the %s", client_limit, model->product);

    MigLayout layout;
    Error err = {0};
    if (gpu->mig.profiles.count == 0)
        return;
    if (!model->mig_capable)
        field_error(merge, "gpu.mig.profile", "no-mig",
                    "share it by time-slicing or mps, or use a p4, p5 or p6 instance",
                    "the %s of a %s has no MIG", model->product, type->name);
    else if (mig_layout(model->pci_device, &gpu->mig, &layout, &err) < 0)
        field_error(merge, "gpu.mig.profile", "mig-layout", err.fix, "on a %s: %s", type->name,
                    err.message);
}

static void check_default_runtime(Merge *merge, const Config *config)
{
    AUTO_JSON cJSON *settings = containerd_parse(config->containerd_toml);
    containerd_migrate(settings);
    if (config->gpu.enabled && !config->gpu.nvidia_default_runtime &&
        config->gpu.offerer != OFFERER_OTHER_PLUGIN && containerd_defaults_to_nvidia(settings))
        field_warning(merge, "containerd.config", "gpu-leak", "leave default_runtime_name out",
                      "this makes nvidia the default runtime even where gpuboot cannot keep a CUDA "
                      "image from taking every GPU without asking");
    if (config->gpu.chooses_runtime && containerd_passes_cdi_annotations(settings))
        field_warning(merge, "containerd.config", "gpu-leak", "narrow that list",
                      "the nvidia runtime's pod_annotations match cdi.k8s.io/, so any pod can take "
                      "a GPU by an annotation");
}

void validate_gpu(Merge *merge, const Config *config)
{
    const GpuConfig *gpu = &config->gpu;
    const Facts *facts = merge->options->facts;
    const GpuType *type = facts ? gpu_type_find(facts->instance_type) : NULL;
    check_sharing(merge, gpu);
    sharing_settle(merge, gpu);
    check_dra(merge, gpu);
    check_default_runtime(merge, config);
    check_versions(merge, gpu, type ? type->model : NULL);
    check_download(merge, "gpu.driver", &gpu->driver, install_is_runfile(&gpu->driver));
    check_download(merge, "gpu.toolkit", &gpu->toolkit, false);
    if (gpu->toolkit.sha256)
        field_warning(
            merge, "gpu.toolkit.sha256", "no-effect",
            "leave it out, and set gpu.toolkit.key for a mirror",
            "gpu.toolkit.sha256 has no effect, since the toolkit comes from a repository");
    check_download(merge, "gpu.cuda", &gpu->cuda, false);
    if (type)
        check_hardware(merge, gpu, type);
}
