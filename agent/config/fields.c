#include "config/fields.h"

#include "types/config.h"

#define NODEADM .in_node_config = true

/* clang-format off */
#define DOWNLOAD_FIELDS(section)                                                                   \
    {section ".url", FIELD_TEXT, "A mirror: a package repository, a file or an S3 object.",        \
     .wants = wants_location},                                                                     \
    {section ".sha256", FIELD_TEXT, "The SHA-256 of the file at url.", .wants = wants_sha256},     \
    {section ".key", FIELD_TEXT, "Where the signing key of the repository at url is.",             \
     .wants = wants_location}

const Field config_fields[] = {
    {"cluster", FIELD_SECTION, "The EKS cluster to join.", NODEADM},
    {"cluster.name", FIELD_TEXT, "Its name. Required, from any part.", NODEADM},
    {"cluster.apiServerEndpoint", FIELD_TEXT, "Its URL. Default: from DescribeCluster.", NODEADM},
    {"cluster.certificateAuthority", FIELD_TEXT,
     "Its CA, in base64. Default: from DescribeCluster.", NODEADM},
    {"cluster.cidr", FIELD_TEXT, "Its service range. Default: from DescribeCluster.", NODEADM},
    {"cluster.enableOutpost", FIELD_BOOL, "It is a local cluster on an Outpost.", NODEADM},
    {"cluster.id", FIELD_TEXT, "Its id, which a local cluster needs.", NODEADM},
    {"waitForScripts", FIELD_BOOL, .help = "Let cloud-init run the scripts first. Default: true."},

    {"kubelet", FIELD_SECTION, "The kubelet's settings.", NODEADM},
    {"kubelet.maxPods", FIELD_KUBELET_NUMBER,
     "Default: what the network interfaces can address.", .min = 1, .max = INT32_MAX},
    {"kubelet.podPidsLimit", FIELD_KUBELET_NUMBER,
     "The most processes in one pod; -1 is no limit.", .min = -1, .max = INT32_MAX},
    {"kubelet.labels", FIELD_LABELS, .help = "Node labels. A value may be {imds: PATH}."},
    {"kubelet.taints", FIELD_TAINTS, .help = "As key=value:Effect, or {key, value, effect}."},
    {"kubelet.config", FIELD_KUBELET_CONFIG, "KubeletConfiguration fields.", NODEADM},
    {"kubelet.flags", FIELD_FLAGS, "Further command line flags.", NODEADM},
    {"kubelet.maxPodsExpression", FIELD_TEXT,
     "CEL over default_enis, ips_per_eni and max_pods.", NODEADM},

    {"gpu", FIELD_SECTION, .help = "Install, check and offer the GPUs. Left out, none is touched."},
    {"gpu.driver", FIELD_SECTION, .help = "The NVIDIA driver."},
    {"gpu.driver.version", FIELD_TEXT, "A prefix or a bound. Default: any.", .wants = wants_version},
    {"gpu.driver.source", FIELD_CHOICE, "How to install it; none only checks.",
     .choices = INSTALL_SOURCE_NAMES},
    {"gpu.driver.modules", FIELD_CHOICE, "The kernel modules.", .choices = MODULE_FLAVOUR_NAMES},
    {"gpu.driver.graphics", FIELD_BOOL, .help = "Also install the EGL, Vulkan and OptiX libraries."},
    DOWNLOAD_FIELDS("gpu.driver"),
    {"gpu.toolkit", FIELD_SECTION, .help = "The NVIDIA container toolkit."},
    {"gpu.toolkit.version", FIELD_TEXT, "A prefix or a bound. Default: any.",
     .wants = wants_version},
    {"gpu.toolkit.source", FIELD_CHOICE, "How to install it; none only checks.",
     .choices = "auto package none"},
    DOWNLOAD_FIELDS("gpu.toolkit"),
    {"gpu.cuda", FIELD_SECTION, .help = "CUDA."},
    {"gpu.cuda.version", FIELD_TEXT, "What the driver must run.", .wants = wants_version},
    {"gpu.cuda.install", FIELD_BOOL, .help = "Put the CUDA toolkit on the host. Default: false."},
    {"gpu.cuda.source", FIELD_CHOICE, "How to install it; none only checks.",
     .choices = "auto package archive none"},
    DOWNLOAD_FIELDS("gpu.cuda"),
    {"gpu.sharing", FIELD_SECTION, .help = "How pods share a GPU."},
    {"gpu.sharing.mode", FIELD_CHOICE, "Default: none.", .choices = SHARING_MODE_NAMES},
    {"gpu.sharing.replicas", FIELD_INT, "Pods that may share one GPU.", .min = 1, .max = 1024},
    {"gpu.sharing.renameByDefault", FIELD_BOOL, .help = "Offer them as nvidia.com/gpu.shared."},
    {"gpu.sharing.failRequestsGreaterThanOne", FIELD_BOOL,
     .help = "Refuse a container that asks for several. Default: only with mps."},
    {"gpu.mig", FIELD_SECTION, .help = "Multi-Instance GPU."},
    {"gpu.mig.profile", FIELD_TEXT_OR_LIST, "One profile fills each GPU; a list lays each out.",
     .wants = wants_mig_profile},
    {"gpu.mig.strategy", FIELD_CHOICE, "With mixed, each profile is a resource of its own.",
     .choices = "single mixed"},
    {"gpu.devicePlugin", FIELD_CHOICE, "Who offers the GPUs.", .choices = "builtin external"},
    {"gpu.defaultRuntime", FIELD_CHOICE, "Default: nvidia, where that is safe.",
     .choices = "runc nvidia"},
    {"gpu.blockJoin", FIELD_BOOL, .help = "Join only once the GPUs have passed. Default: true."},

    {"images", FIELD_IMAGES, .help = "Images to pull at boot: a name, or {name, policy, timeout}."},
    {"report", FIELD_SECTION, .help = "Whom to tell how the boot went."},
    {"report.repair", FIELD_BOOL,
     .help = "Set AcceleratedHardwareReady=False on a lasting failure. Default: false."},
    {"report.cloudFormation", FIELD_SECTION, .help = "Signal a stack when the first boot ends."},
    {"report.cloudFormation.stack", FIELD_TEXT, "Its name or id.", .wants = wants_word},
    {"report.cloudFormation.resource", FIELD_TEXT, "The logical id in it.", .wants = wants_word},
    {"report.lifecycleHook", FIELD_SECTION, .help = "Complete an Auto Scaling launch hook."},
    {"report.lifecycleHook.name", FIELD_TEXT, "The hook's name.", .wants = wants_word},
    {"report.lifecycleHook.group", FIELD_TEXT, .help = "The group's. Default: looked up."},
    {"report.metricsFile", FIELD_TEXT, "For Prometheus. Default: /run/gpuboot/gpuboot.prom.",
     .wants = wants_path},

    {"pool", FIELD_SECTION, .help = "What `generate` launches the nodes with. A node ignores it."},
    {"pool.name", FIELD_TEXT, "Default: gpu.", .wants = wants_pool_name},
    {"pool.instanceTypes", FIELD_TEXT_OR_LIST, "Default: g4dn.xlarge, or the first with such MIG.",
     .wants = wants_instance_type},
    {"pool.capacityType", FIELD_CHOICE, "Default: on-demand. Only Karpenter takes any.",
     .choices = CAPACITY_TYPE_NAMES},
    {"pool.role", FIELD_TEXT, "The nodes' IAM role.", .wants = wants_iam_name},
    {"pool.instanceProfile", FIELD_TEXT, "In place of the role.", .wants = wants_iam_name},
    {"pool.subnets", FIELD_TEXT_OR_LIST, "Ids, or for Karpenter tags as KEY=VALUE.",
     .wants = wants_subnet},
    {"pool.securityGroups", FIELD_TEXT_OR_LIST, "Ids, or for Karpenter tags as KEY=VALUE.",
     .wants = wants_security_group},
    {"pool.ami", FIELD_TEXT, "An id, an SSM path, al2023@VERSION, or for Karpenter a name.",
     .wants = wants_ami},
    {"pool.volume", FIELD_SECTION, .help = "The root volume, which is encrypted gp3."},
    {"pool.volume.size", FIELD_TEXT, "Default: 100Gi.", .wants = wants_volume_size},
    {"pool.volume.iops", FIELD_INT, "Default: 3000, or what the throughput needs.",
     .min = VOLUME_BASE_IOPS, .max = 80000},
    {"pool.volume.throughput", FIELD_INT, "In MiB/s. Default: 500.", .min = 125, .max = 2000},
    {"pool.volume.device", FIELD_TEXT, "Default: /dev/xvda. Ubuntu has /dev/sda1.",
     .wants = wants_path},
    {"pool.volume.kmsKey", FIELD_TEXT, "Default: the account's key for EBS.",
     .wants = wants_arn_or_id},
    {"pool.takeOver", FIELD_SECTION, .help = "Fetch gpuboot at boot, for a stock AMI."},
    {"pool.takeOver.url", FIELD_TEXT, "Where its tarball is, on the web or in S3.",
     .wants = wants_tarball},
    {"pool.takeOver.sha256", FIELD_TEXT, "The tarball's SHA-256.", .wants = wants_sha256},
    {"pool.cpuLimit", FIELD_INT, "The most vCPUs that Karpenter launches. Default: 1000.",
     .min = 0, .max = 1000000},
    {"pool.expireAfter", FIELD_TEXT, "When Karpenter replaces a node. Default: 720h.",
     .wants = wants_karpenter_duration},
    {"pool.consolidation", FIELD_CHOICE, "Which nodes Karpenter removes. Default: WhenEmpty.",
     .choices = "WhenEmpty WhenEmptyOrUnderutilized"},
    {"pool.consolidateAfter", FIELD_TEXT, "How long it waits to remove one. Default: 5m.",
     .wants = wants_karpenter_duration},
    {"pool.minSize", FIELD_INT, "The fewest nodes in a group. Default: 0.", .min = 0, .max = 10000},
    {"pool.maxSize", FIELD_INT, "The most nodes in a group. Default: 10.", .min = 1, .max = 10000},
    {"pool.warmPool", FIELD_INT, "Instances kept prepared and stopped. Default: 0.",
     .min = 0, .max = 10000},
    {"pool.managed", FIELD_BOOL, .help = "The group is an EKS managed node group."},

    {"containerd", FIELD_SECTION, "containerd's settings.", NODEADM},
    {"containerd.config", FIELD_TOML, "TOML, merged over the default.", NODEADM},
    {"containerd.baseRuntimeSpec", FIELD_OBJECT, "Merged over the default OCI spec.", NODEADM},
    {"instance", FIELD_SECTION, "The machine's settings.", NODEADM},
    {"instance.localStorage", FIELD_SECTION, "The instance store's disks.", NODEADM},
    {"instance.localStorage.strategy", FIELD_CHOICE, "Left out, the disks are not touched.",
     NODEADM, .choices = DISK_STRATEGY_NAMES},
    {"instance.localStorage.mountPath", FIELD_TEXT, "Default: /mnt/k8s-disks.", NODEADM,
     .wants = wants_path},
    {"instance.localStorage.disabledMounts", FIELD_TEXT_LIST, "Folders that stay on the root disk.",
     NODEADM, .choices = "Containerd PodLogs SOCI"},
    {"instance.environment", FIELD_ENVIRONMENT, "Variables for `default` or for a service.",
     NODEADM},
    {"instance.network", FIELD_SECTION, "Settings of systemd-resolved.", NODEADM},
    {"instance.network.nameservers", FIELD_TEXT_LIST, "DNS servers.", NODEADM, .wants = wants_word},
    {"instance.network.domains", FIELD_TEXT_LIST, "Search domains.", NODEADM, .wants = wants_word},
    {"featureGates", FIELD_SECTION, "nodeadm's feature gates.", NODEADM},
    {"featureGates.InstanceIdNodeName", FIELD_BOOL, "Name the Node after the instance.", NODEADM},
    {"featureGates.FastImagePull", FIELD_BOOL, "Use the SOCI snapshotter.", NODEADM},

    {"bootstrapScript", FIELD_SECTION,
     .help = "Set by a call of bootstrap.sh: the node has that script's file layout."},
    {"bootstrapScript.useMaxPods", FIELD_BOOL, .help = "--use-max-pods"},
    {"bootstrapScript.ipFamily", FIELD_CHOICE, "--ip-family", .choices = "ipv4 ipv6"},
    {"bootstrapScript.mountBpfFs", FIELD_BOOL, .help = "--mount-bpf-fs"},
    {"bootstrapScript.containerdConfigFile", FIELD_TEXT, "--containerd-config-file",
     .wants = wants_path},
    {"bootstrapScript.pauseAccount", FIELD_TEXT, "--pause-container-account", .wants = wants_word},
    {"bootstrapScript.pauseImage", FIELD_TEXT, "PAUSE_CONTAINER_IMAGE", .wants = wants_word},
    {"bootstrapScript.pauseVersion", FIELD_TEXT, "--pause-container-version", .wants = wants_word},
};
/* clang-format on */

const size_t config_field_count = ARRAY_SIZE(config_fields);

const Field *field_find(const char *path)
{
    for (size_t i = 0; i < config_field_count; i++) {
        if (text_equal(config_fields[i].path, path))
            return &config_fields[i];
    }
    return NULL;
}

const char *field_name(const Field *field)
{
    const char *dot = strrchr(field->path, '.');
    return dot ? dot + 1 : field->path;
}

bool field_is_in(const Field *field, const char *section)
{
    const char *rest = text_after(field->path, section);
    return rest && rest + (*section != '\0') == field_name(field);
}

void fields_sort(cJSON *section, const char *path)
{
    for (const Field *field = config_fields; field < config_fields + config_field_count; field++) {
        cJSON *member = field_is_in(field, path)
                            ? cJSON_DetachItemFromObjectCaseSensitive(section, field_name(field))
                            : NULL;
        if (member && field->type == FIELD_SECTION)
            fields_sort(member, field->path);
        if (member)
            cJSON_AddItemToObject(section, field_name(field), member);
    }
}
