#include "generate/node_shape.h"

#include "catalog/eni_limits.h"
#include "catalog/gpu_types.h"
#include "catalog/mig_profiles.h"
#include "config/validate_models.h"

/* No registry is asked, so sizes are a guess: an EKS GPU AMI, and a CUDA image unpacked. */
#define SYSTEM_GIB 20
#define IMAGE_GIB 15
/* What a pull writes on two cores: see docs/performance.md. */
#define PULL_MIB_S 250
/* Only Karpenter 1 lifts it, and that adds it by itself. */
#define UNREGISTERED_TAINT "karpenter.sh/unregistered"

static void add_devices(const GpuConfig *gpu, const char *mig_profile, int count, cJSON *resources)
{
    AUTO_FREE char *name = gpu_resource_name(gpu, mig_profile);
    const cJSON *before = json_member(resources, name);
    json_set_int(resources, name,
                 (before ? before->valueint : 0) +
                     count * gpu_sharing_of(gpu, mig_profile).replicas);
}

cJSON *shape_gpus(const Recipe *recipe, const char *instance_type)
{
    const GpuConfig *gpu = &recipe->config.gpu;
    const GpuType *type = gpu_type_find(instance_type);
    MigLayout layout = {0};
    Error already_reported = {0};
    if (type && gpu->mig.profiles.count > 0)
        (void)mig_layout(type->model->pci_device, &gpu->mig, &layout, &already_reported);
    if (!type || (gpu->mig.profiles.count > 0 && layout.count == 0)) {
        if (gpu_type_looks_nvidia(instance_type))
            recipe_warning(recipe, "pool.instanceTypes", "unknown-capacity",
                           "if its GPUs are shared, add their number to the result by hand",
                           "gpuboot cannot tell how many GPU pods a %s holds", instance_type);
        return NULL;
    }
    cJSON *resources = cJSON_CreateObject();
    json_set_int(resources, GPU_RESOURCE, 0);
    if (offerer_uses_dra(gpu->offerer))
        return resources;
    if (layout.count == 0)
        add_devices(gpu, NULL, type->count, resources);
    for (size_t i = 0; i < layout.count; i++)
        add_devices(gpu, gpu->mig.profiles.items[layout.kinds[i]], type->count, resources);
    return resources;
}

int64_t shape_max_pods(const Recipe *recipe)
{
    const Config *config = &recipe->config;
    const StringList *types = &config->pool.instance_types;
    if (config->kubelet.max_pods)
        return config->kubelet.max_pods;
    if (!config->bootstrap_script.use_max_pods)
        return KUBELET_DEFAULT_MAX_PODS;

    int least = 0;
    for (size_t i = 0; i < types->count && config->kubelet.max_pods_expression; i++) {
        EniLimits limits = {0};
        Error already_reported = {0};
        int pods = 0;
        (void)eni_limits_find(types->items[i], &limits);
        (void)eni_limits_evaluate(limits, config->kubelet.max_pods_expression, &pods,
                                  &already_reported);
        if (least && pods != least)
            recipe_warning(recipe, "kubelet.maxPodsExpression", "mixed-types",
                           "make a pool for each size",
                           "maxPodsExpression differs between the instance types, and the "
                           "autoscaler is given the least");
        least = least && least < pods ? least : pods;
    }
    return least;
}

TaintRole shape_taint_role(const Taint *taint)
{
    if (text_equal(taint->key, UNREGISTERED_TAINT))
        return TAINT_KARPENTERS;
    bool is_lifted = text_ends_with(taint->key, "/agent-not-ready") ||
                     text_after(taint->key, "readiness.k8s.io/");
    return is_lifted ? TAINT_STARTUP : TAINT_LASTING;
}

void shape_lasting_taints(const Recipe *recipe, TaintList *ret)
{
    const TaintList *taints = &recipe->config.kubelet.taints;
    for (size_t i = 0; i < taints->count; i++) {
        if (shape_taint_role(&taints->items[i]) == TAINT_LASTING)
            taints_add(ret, &taints->items[i]);
    }
}

void shape_check_types(const Recipe *recipe)
{
    const StringList *types = &recipe->config.pool.instance_types;
    if (!recipe->names_types)
        recipe_warning(recipe, "pool.instanceTypes", "default-instance-type",
                       "set pool.instanceTypes, or give --instance-type",
                       "no instance type is named, so the pool has %s", types->items[0]);
    for (size_t i = 0; i < types->count; i++) {
        EniLimits limits;
        if (!gpu_type_find(types->items[i]) && !eni_limits_find(types->items[i], &limits))
            recipe_warning(recipe, "pool.instanceTypes", "unknown-instance-type",
                           "check its spelling", "the instance type %s is not in gpuboot's tables",
                           types->items[i]);
        else if (recipe->config.gpu.enabled && !gpu_type_looks_nvidia(types->items[i]))
            recipe_warning(recipe, "pool.instanceTypes", "no-gpu", "name a g or p type",
                           "a %s has no NVIDIA GPU", types->items[i]);
    }
}

static void check_volume(const Recipe *recipe)
{
    const Config *config = &recipe->config;
    const VolumeConfig *volume = &config->pool.volume;
    bool images_are_elsewhere = (config->instance.disk_strategy == DISKS_RAID0 ||
                                 config->instance.disk_strategy == DISKS_RAID10) &&
                                !list_contains(&config->instance.disabled_mounts, "Containerd");
    size_t images = images_are_elsewhere ? 0 : config->image_count;
    long long wanted_gib = SYSTEM_GIB + IMAGE_GIB * (long long)(images + config->gpu.cuda_install);
    AUTO_FREE char *fix = xasprintf("raise pool.volume.size to %lldGi", wanted_gib);
    if (volume->size_gib < wanted_gib)
        recipe_warning(recipe, "pool.volume.size", "small-volume", fix,
                       "a volume of %lldGi may fill up: the system needs about %d, and each CUDA "
                       "image about %d",
                       (long long)volume->size_gib, SYSTEM_GIB, IMAGE_GIB);
    if (images > 0 && volume->throughput_mib_s < PULL_MIB_S)
        recipe_warning(recipe, "pool.volume.throughput", "slow-volume",
                       "raise pool.volume.throughput to 500, or pull to local disks with "
                       "instance.localStorage",
                       "a throughput of %lld MiB/s holds the pulls back: each 10 GiB of unpacked "
                       "image takes %lld s to write",
                       (long long)volume->throughput_mib_s,
                       (long long)(10240 / volume->throughput_mib_s));
    if (images_are_elsewhere && config->image_count > 0 && config->pool.warm_size)
        recipe_warning(recipe, "pool.warmPool", "no-effect",
                       "add Containerd to instance.localStorage.disabledMounts",
                       "local disks are wiped as a warm instance stops, with the images on them");
}

/* The pool's instances carry kubernetes.io/cluster/NAME, whoever launches them. */
static void check_tag_labels(const Recipe *recipe)
{
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, recipe->config.kubelet.labels) {
        AUTO_FREE char *path = xasprintf("kubelet.labels.%s", label->string);
        const char *source = json_string(label, "imds");
        if (source && text_after(source, "tags/"))
            recipe_error(recipe, path, "not-supported", "write the label's value in the document",
                         "the label %s needs tags in the metadata, which EC2 refuses beside the "
                         "'/' in a node's own tags",
                         label->string);
    }
}

bool shape_is_karpenters_label(const char *key)
{
    AUTO_FREE char *domain = xasprintf(".%.*s", (int)strcspn(key, "/"), key);
    return text_ends_with(domain, ".karpenter.sh") || text_ends_with(domain, ".karpenter.k8s.aws");
}

/* Takes mark out of list, which is the document's labels or taints. */
static void drop_mark(const Recipe *recipe, const char *path, cJSON *list, cJSON *mark,
                      const char *name)
{
    if (mark)
        recipe_warning(recipe, path, "left-out", "remove it from the input",
                       "%s is Karpenter's own, so it is left out", name);
    else
        recipe_warning(recipe, path, "left-behind", "remove it from the script",
                       "%s is Karpenter's own, and a script would give it to every node for good",
                       name);
    cJSON_Delete(cJSON_DetachItemViaPointer(list, mark));
}

static cJSON *find_text(const cJSON *array, const char *text)
{
    cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (text_equal(item->valuestring, text))
            break;
    }
    return item;
}

/* The input may be the whole userData of a node that Karpenter has launched. */
static void drop_karpenters_marks(Recipe *recipe)
{
    cJSON *labels = json_at(recipe->document, "spec.kubelet.labels");
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, recipe->config.kubelet.labels) {
        AUTO_FREE char *path = xasprintf("kubelet.labels.%s", label->string);
        if (shape_is_karpenters_label(label->string))
            drop_mark(recipe, path, labels, json_member(labels, label->string), label->string);
    }
    cJSON *taints = json_at(recipe->document, "spec.kubelet.taints");
    for (size_t i = 0; i < recipe->config.kubelet.taints.count; i++) {
        const Taint *taint = &recipe->config.kubelet.taints.items[i];
        AUTO_FREE char *text = taint_format(taint);
        if (shape_taint_role(taint) == TAINT_KARPENTERS)
            drop_mark(recipe, "kubelet.taints", taints, find_text(taints, text),
                      UNREGISTERED_TAINT);
    }
}

void shape_check_new_role(const Recipe *recipe, const char *tool)
{
    for (size_t i = 0; i < recipe->config.model_count; i++) {
        const ModelConfig *model = &recipe->config.models[i];
        AUTO_FREE char *path = xasprintf("models[%zu]", i);
        if (model->token_from || text_after(model->source, "s3://"))
            recipe_warning(recipe, path, "missing-field",
                           "give --role, or add the policy of cloud-init/iam to the new role",
                           "%s will make a node role, which cannot read the %s of the model %s",
                           tool, text_after(model->source, "s3://") ? "bucket" : "token",
                           model->name);
    }
}

static void check_models(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    validate_model_speed(&recipe->config, pool->volume.throughput_mib_s,
                         recipe->names_types ? &pool->instance_types : &(StringList){0},
                         recipe->diagnostics);
}

void shape_check_node(const Recipe *recipe)
{
    check_volume(recipe);
    check_models(recipe);
    check_tag_labels(recipe);
}

void shape_settle(Recipe *recipe)
{
    drop_karpenters_marks(recipe);
    shape_check_types(recipe);
    shape_check_node(recipe);
}
