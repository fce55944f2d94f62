#include "generate/karpenter/node_class.h"

#include <sys/param.h>

#include "base/file.h"
#include "base/spelling.h"
#include "generate/efa.h"
#include "generate/karpenter/kubelet.h"
#include "generate/root_device.h"

#define SHARES_ANNOTATION "karpenter.k8s.aws/nvidia-consumable-capacity"
#define AL2_ALIAS_PREFIX "al2@"
/* Earlier releases of the EKS AMIs have no AL2023 with NVIDIA's driver. */
#define FIRST_AL2023_NVIDIA_RELEASE "v20241011"
/* What Karpenter and EC2 give a volume whose class says nothing. */
#define DEFAULT_VOLUME_GIB 20
#define DEFAULT_VOLUME_MIB_S 125

/* Any id may match, or all the tags. */
static void set_selector(const Recipe *recipe, const StringList *given, const char *key,
                         cJSON *spec)
{
    AUTO_JSON cJSON *tags = cJSON_CreateObject();
    json_set(spec, key, cJSON_CreateArray());
    if (given->count == 0)
        json_set_string(tags, "karpenter.sh/discovery", recipe->config.cluster.name);
    for (size_t i = 0; i < given->count; i++) {
        const char *equals = strchr(given->items[i], '=');
        AUTO_FREE char *tag = xstrndup(given->items[i], strcspn(given->items[i], "="));
        if (equals)
            json_set_string(tags, tag, equals + 1);
        else
            json_set_string(json_append_object(spec, key), "id", given->items[i]);
    }
    if (tags->child)
        json_set(json_append_object(spec, key), "tags", TAKE(tags));
}

static void set_ami(const Draft *draft, cJSON *spec)
{
    static const char *const term_keys[] = {
        [AMI_ID] = "id",
        [AMI_ALIAS] = "alias",
        [AMI_SSM_PARAMETER] = "ssmParameter",
        [AMI_NAME] = "name",
    };
    const PoolConfig *pool = &draft->recipe->config.pool;
    bool v1beta1 = draft_is_v1beta1(draft);
    /* Whatever the AMI is, gpuboot reads the NodeConfig that Karpenter writes for this family. */
    if (!json_string(spec, "amiFamily") && (draft->is_new || pool->ami_kind != AMI_ALIAS))
        json_set_string(spec, "amiFamily", "AL2023");
    if (v1beta1 && text_equal(pool->ami, AMI_NEWEST_STOCK)) {
        cJSON_DeleteItemFromObjectCaseSensitive(spec, "amiSelectorTerms");
        return;
    }
    if (v1beta1 && (pool->ami_kind == AMI_ALIAS || pool->ami_kind == AMI_SSM_PARAMETER))
        recipe_error(draft->recipe, "pool.ami", "not-supported", "give the AMI's id or name",
                     "v1beta1 cannot select an AMI by %s", pool->ami);
    json_set(spec, "amiSelectorTerms", cJSON_CreateArray());
    json_set_string(json_append_object(spec, "amiSelectorTerms"), term_keys[pool->ami_kind],
                    pool->ami);
}

void node_class_move_to_al2023(const Draft *draft)
{
    cJSON *spec = json_member(draft->object, "spec");
    cJSON *term = cJSON_GetArrayItem(json_member(spec, "amiSelectorTerms"), 0);
    const char *alias = json_string(term, "alias");
    const char *release = alias ? text_after(alias, AL2_ALIAS_PREFIX) : NULL;
    bool is_ubuntu = text_equal(json_string(spec, "amiFamily"), "Ubuntu");
    bool has_family = is_ubuntu || text_equal(json_string(spec, "amiFamily"), "AL2");
    const char *old = is_ubuntu ? "Ubuntu's EKS AMI" : "AL2";
    if (!release && !has_family)
        return;
    draft_warning(draft, "al2",
                  "check that its scripts work there: packages come from dnf, and cgroups are v2",
                  "the EC2NodeClass %s is moved from %s, which gpuboot does not run on, to AL2023",
                  draft_name(draft), old);
    if (has_family)
        json_set_string(spec, "amiFamily", "AL2023");
    if (release)
        json_set_printf(term, "alias", AMI_ALIAS_PREFIX "%s",
                        *release == 'v' && strcmp(release, FIRST_AL2023_NVIDIA_RELEASE) >= 0
                            ? release
                            : "latest");
    else if (term && !draft_takes(draft, "ami"))
        draft_warning(draft, "al2", "give --ami before you apply this",
                      "the EC2NodeClass %s still selects the AMIs that it had before, and those "
                      "do not boot as AL2023",
                      draft_name(draft));
}

static void set_identity(const Draft *draft, cJSON *spec)
{
    const Config *config = &draft->recipe->config;
    const PoolConfig *pool = &config->pool;
    cJSON_DeleteItemFromObjectCaseSensitive(spec,
                                            pool->instance_profile ? "role" : "instanceProfile");
    if (pool->instance_profile)
        json_set_string(spec, "instanceProfile", path_name(pool->instance_profile));
    else if (pool->role)
        json_set_string(spec, "role", path_name(pool->role));
    else
        json_set_printf(spec, "role", "KarpenterNodeRole-%s", config->cluster.name);
}

static cJSON *find_root_mapping(const cJSON *spec, const char *device)
{
    const cJSON *mappings = json_member(spec, "blockDeviceMappings");
    cJSON *mapping = NULL, *found = NULL;
    cJSON_ArrayForEach (mapping, mappings) {
        const char *name = json_string(mapping, "deviceName");
        if (json_bool(mapping, "rootVolume", false))
            return mapping;
        if (text_equal(name, device) ||
            (!found && name && spelling_is_listed("/dev/xvda /dev/sda1", name)))
            found = mapping;
    }
    return found;
}

static void set_volume(const Draft *given, cJSON *spec)
{
    const VolumeConfig *volume = &given->recipe->config.pool.volume;
    const char *device = root_device(given->recipe);
    cJSON *mapping = find_root_mapping(spec, device);
    Draft draft = *given;
    draft.is_new = !mapping;
    if (draft.is_new)
        mapping = json_append_object(spec, "blockDeviceMappings");
    if (draft_takes(&draft, "volume.device"))
        json_set_string(mapping, "deviceName", device);
    if (draft.is_new)
        cJSON_AddTrueToObject(mapping, "rootVolume");

    cJSON *ebs = json_ensure_object(mapping, "ebs");
    const char *type = json_string(ebs, "volumeType");
    bool sets_speed = draft_takes(&draft, "volume.throughput");
    if (draft_takes(&draft, "volume.size"))
        json_set_printf(ebs, "volumeSize", "%lldGi", (long long)volume->size_gib);
    if (sets_speed || (draft_takes(&draft, "volume.iops") && !(type && text_after(type, "io"))))
        json_set_string(ebs, "volumeType", "gp3");
    if (draft_takes(&draft, "volume.iops") ||
        (sets_speed && json_int(ebs, "iops", VOLUME_BASE_IOPS) < volume->iops))
        json_set_int(ebs, "iops", volume->iops);
    if (sets_speed)
        json_set_int(ebs, "throughput", volume->throughput_mib_s);
    if (draft_takes(&draft, "volume.kmsKey"))
        json_set(ebs, "encrypted", cJSON_CreateTrue());
    json_set_string(ebs, "kmsKeyID", volume->kms_key);
    if (draft.is_new)
        cJSON_AddTrueToObject(ebs, "deleteOnTermination");
}

void node_class_read_volume(const Draft *draft, VolumeConfig *volume)
{
    const cJSON *ebs = json_member(
        find_root_mapping(json_member(draft->object, "spec"), root_device(draft->recipe)), "ebs");
    const char *size = json_string(ebs, "volumeSize");
    const char *type = json_string(ebs, "volumeType");
    /* What cannot be told, as of a snapshot or of another type, is taken to be enough. */
    volume->size_gib = !ebs ? DEFAULT_VOLUME_GIB : size ? volume_size_gib(size) : 0;
    if (volume->size_gib == 0)
        volume->size_gib = VOLUME_MAX_GIB;
    if (!ebs || text_equal(type, "gp3"))
        volume->throughput_mib_s = MAX(json_int(ebs, "throughput", 0), DEFAULT_VOLUME_MIB_S);
}

static void set_interfaces(const Recipe *recipe, cJSON *spec)
{
    AUTO_FREE NetworkInterface *interfaces = NULL;
    size_t count = efa_interfaces(recipe, EFA_BESIDE_PRIMARY, &interfaces);
    json_set(spec, "networkInterfaces", cJSON_CreateArray());
    for (size_t i = 0; i < count; i++) {
        cJSON *entry = json_append_object(spec, "networkInterfaces");
        json_set_int(entry, "networkCardIndex", interfaces[i].card);
        json_set_int(entry, "deviceIndex", interfaces[i].device);
        json_set_string(entry, "interfaceType", interfaces[i].type);
    }
}

static void set_training(const Draft *draft, cJSON *spec)
{
    const Recipe *recipe = draft->recipe;
    const PoolConfig *pool = &recipe->config.pool;
    const char *field = pool->capacity_reservation ? "pool.capacityReservation"
                        : pool->efa                ? "pool.efa"
                        : pool->placement_group    ? "pool.placementGroup"
                                                   : NULL;
    if (field && draft_is_v1beta1(draft))
        recipe_error(recipe, field, "not-supported",
                     "move to Karpenter 1, or use a launch template", "v1beta1 has no form for %s",
                     field);
    if (pool->capacity_reservation) {
        AUTO_LIST StringList reservation = {0};
        list_add(&reservation, pool->capacity_reservation);
        set_selector(recipe, &reservation, "capacityReservationSelectorTerms", spec);
    }
    if (pool->efa)
        set_interfaces(recipe, spec);
    if (pool->placement_group) {
        json_set(spec, "placementGroupSelector", cJSON_CreateObject());
        json_set_string(json_member(spec, "placementGroupSelector"), "name", pool->placement_group);
    }
}

static void set_tags(const Recipe *recipe, cJSON *spec)
{
    const char *karpenters = "eks:eks-cluster-name karpenter.sh/nodepool karpenter.sh/nodeclaim "
                             "karpenter.k8s.aws/ec2nodeclass";
    const cJSON *tag = NULL;
    cJSON_ArrayForEach (tag, recipe->config.pool.tags) {
        AUTO_FREE char *path = xasprintf("pool.tags.%s", tag->string);
        if (spelling_is_listed(karpenters, tag->string) ||
            text_after(tag->string, "kubernetes.io/cluster"))
            recipe_error(recipe, path, "not-supported", "remove it",
                         "Karpenter sets the tag %s itself, and refuses it in a class",
                         tag->string);
        json_set_string(json_ensure_object(spec, "tags"), tag->string, tag->valuestring);
    }
}

/* Karpenter cannot read from a node how many claims will share a GPU. */
static void set_shares(const Draft *draft)
{
    const GpuConfig *gpu = &draft->recipe->config.gpu;
    int shares = gpu_sharing_of(gpu, NULL).replicas;
    if (offerer_uses_dra(gpu->offerer) && shares > 1)
        json_set_printf(json_ensure_object(draft->object, "metadata.annotations"),
                        SHARES_ANNOTATION, "%d", shares);
    else if (gpu->offerer == OFFERER_DRA)
        cJSON_DeleteItemFromObjectCaseSensitive(json_at(draft->object, "metadata.annotations"),
                                                SHARES_ANNOTATION);
}

void node_class_set_fields(const Draft *draft)
{
    const Recipe *recipe = draft->recipe;
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *spec = json_ensure_object(draft->object, "spec");
    if (draft_takes(draft, "ami"))
        set_ami(draft, spec);
    if (draft_takes(draft, "role") || draft_takes(draft, "instanceProfile"))
        set_identity(draft, spec);
    if (draft_takes(draft, "subnets"))
        set_selector(recipe, &pool->subnets, "subnetSelectorTerms", spec);
    if (draft_takes(draft, "securityGroups"))
        set_selector(recipe, &pool->security_groups, "securityGroupSelectorTerms", spec);
    if (draft_takes(draft, "volume"))
        set_volume(draft, spec);
    set_training(draft, spec);
    set_tags(recipe, spec);
    set_shares(draft);

    if (draft->is_new) {
        cJSON *metadata = json_ensure_object(spec, "metadataOptions");
        json_set_string(metadata, "httpTokens", "required");
        json_set_int(metadata, "httpPutResponseHopLimit", 1);
    }
    if (recipe->config.instance.disk_strategy == DISKS_RAID0)
        json_set_string(spec, "instanceStorePolicy", "RAID0");
    if (!draft_is_v1beta1(draft))
        karpenter_kubelet_fill(draft, "spec.kubelet");
}
