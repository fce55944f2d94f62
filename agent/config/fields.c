#include "config/fields.h"

#include "types/config.h"

#define NODEADM .in_node_config = true

/* clang-format off */
#define DOWNLOAD_FIELDS(section, live)                                                             \
    {section ".url", FIELD_TEXT, live,                                                             \
     "A mirror to install from: a package repository, a file, an S3 object or a local path.",      \
     .wants = wants_location},                                                                     \
    {section ".sha256", FIELD_TEXT, live, "The SHA-256 of the file at `url`.",                     \
     .wants = wants_sha256},                                                                       \
    {section ".key", FIELD_TEXT, live, "Where the signing key of the repository at `url` is.",     \
     .wants = wants_location}

const Field config_fields[] = {
    {"cluster", FIELD_SECTION, LIVE_BY_FIELD, "The EKS cluster to join.", NODEADM},
    {"cluster.name", FIELD_TEXT, LIVE_NEVER, "The cluster's name. One of the parts must give it.",
     NODEADM},
    {"cluster.apiServerEndpoint", FIELD_TEXT, LIVE_CLUSTER, "The URL of the cluster's API server.",
     .otherwise = "From DescribeCluster", NODEADM},
    {"cluster.certificateAuthority", FIELD_TEXT, LIVE_CLUSTER,
     "The cluster's CA certificate, in base64.", .otherwise = "From DescribeCluster", NODEADM},
    {"cluster.cidr", FIELD_TEXT, LIVE_CLUSTER,
     "The cluster's service range, from which the DNS address follows.",
     .otherwise = "From DescribeCluster", NODEADM},
    {"cluster.enableOutpost", FIELD_BOOL, LIVE_NEVER,
     "The cluster is a local cluster on an Outpost.", .preset = "false", NODEADM},
    {"cluster.id", FIELD_TEXT, LIVE_NEVER, "The cluster's ID, which only a local cluster needs.",
     .otherwise = "From DescribeCluster", NODEADM},
    {"waitForScripts", FIELD_BOOL, LIVE_AT_BOOT,
     "gpuboot lets cloud-init run the userData's scripts before it starts.", .preset = "true"},

    {"kubelet", FIELD_SECTION, LIVE_BY_FIELD, "The kubelet's settings.", NODEADM},
    {"kubelet.maxPods", FIELD_KUBELET_NUMBER, LIVE_KUBELET,
     "The most pods that the node runs. It is another name for the key in `kubelet.config`.",
     .otherwise = "What the network interfaces can address", .min = 1, .max = INT32_MAX},
    {"kubelet.podPidsLimit", FIELD_KUBELET_NUMBER, LIVE_KUBELET,
     "The most processes in one pod, where -1 is no limit. It is another name for the key in "
     "`kubelet.config`.", .otherwise = "No limit", .min = -1, .max = INT32_MAX},
    {"kubelet.labels", FIELD_LABELS, LIVE_KUBELET,
     .help = "The Node's labels. A value is text, or `{imds: PATH}` for a value below IMDS's "
     "`meta-data/`."},
    {"kubelet.taints", FIELD_TAINTS, LIVE_TAINTS,
     .help = "The taints that the Node registers with, each as `key=value:Effect` or `{key, "
     "value, effect}`."},
    {"kubelet.config", FIELD_KUBELET_CONFIG, LIVE_KUBELET_SETTINGS,
     "KubeletConfiguration fields, which are merged over the defaults.", NODEADM},
    {"kubelet.flags", FIELD_FLAGS, LIVE_KUBELET_SETTINGS,
     "Further flags for the kubelet's command line.", NODEADM},
    {"kubelet.maxPodsExpression", FIELD_TEXT, LIVE_KUBELET,
     "A CEL expression over `default_enis`, `ips_per_eni` and `max_pods` that computes "
     "maxPods. It has numbers and booleans, but no strings or lists. One that fails gives a "
     "warning and the default.", NODEADM},

    {"gpu", FIELD_SECTION, LIVE_IDLE_GPUS,
     .help = "With this section, even an empty one, gpuboot installs, checks and advertises "
     "the GPUs. Without it they are not touched. A node that has joined cannot lose " "it."},
    {"gpu.driver", FIELD_SECTION, LIVE_BY_FIELD, .help = "The NVIDIA driver."},
    {"gpu.driver.version", FIELD_TEXT, LIVE_DRIVER,
     "The driver's version, as a prefix such as `580` or a bound such as `>=535`.",
     .otherwise = "Any", .wants = wants_version},
    {"gpu.driver.source", FIELD_CHOICE, LIVE_DRIVER,
     "Where the driver is installed from. With `none` it is only checked.", .preset = "auto",
     .choices = INSTALL_SOURCE_NAMES},
    {"gpu.driver.modules", FIELD_CHOICE, LIVE_DRIVER,
     "Which of NVIDIA's kernel modules are loaded.", .preset = "auto",
     .choices = MODULE_FLAVOUR_NAMES},
    {"gpu.driver.graphics", FIELD_BOOL, LIVE_DRIVER,
     "A driver from packages comes with the EGL, Vulkan and OptiX libraries.", .preset = "false"},
    DOWNLOAD_FIELDS("gpu.driver", LIVE_DRIVER),
    {"gpu.toolkit", FIELD_SECTION, LIVE_BY_FIELD, .help = "The NVIDIA container toolkit."},
    {"gpu.toolkit.version", FIELD_TEXT, LIVE_TOOLKIT,
     "The container toolkit's version, as a prefix such as `1.19` or a bound such as `>=1.18`.",
     .otherwise = "Any", .wants = wants_version},
    {"gpu.toolkit.source", FIELD_CHOICE, LIVE_TOOLKIT,
     "Where the toolkit is installed from. With `none` it is only checked.", .preset = "auto",
     .choices = "auto package none"},
    DOWNLOAD_FIELDS("gpu.toolkit", LIVE_TOOLKIT),
    {"gpu.cuda", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "The CUDA version, and the CUDA toolkit on the host."},
    {"gpu.cuda.version", FIELD_TEXT, LIVE_DRIVER,
     "The CUDA version that the driver must run, as a prefix such as `12.8` or a bound such as "
     "`>=12`.", .otherwise = "Any", .wants = wants_version},
    {"gpu.cuda.install", FIELD_BOOL, LIVE_DRIVER,
     "The CUDA toolkit of that version is installed on the host.", .preset = "false"},
    {"gpu.cuda.source", FIELD_CHOICE, LIVE_DRIVER,
     "Where the CUDA toolkit is installed from. With `none` it is only checked.", .preset = "auto",
     .choices = "auto package archive none"},
    DOWNLOAD_FIELDS("gpu.cuda", LIVE_DRIVER),
    {"gpu.sharing", FIELD_SECTION, LIVE_BY_FIELD, .help = "How pods share a GPU."},
    {"gpu.sharing.mode", FIELD_CHOICE, LIVE_IDLE_GPUS, "How several pods share one GPU.",
     .preset = "none", .choices = SHARING_MODE_NAMES},
    {"gpu.sharing.replicas", FIELD_INT, LIVE_IDLE_GPUS,
     "How many pods may share one GPU. Sharing needs at least 2.", .preset = "1", .min = 1,
     .max = REPLICAS_LIMIT},
    {"gpu.sharing.resources", FIELD_SHARED_RESOURCES, LIVE_IDLE_GPUS,
     "The only resources that are shared, each a name such as `nvidia.com/mig-1g.5gb`, or `{name, "
     "replicas}` for a number of its own.", .otherwise = "All"},
    {"gpu.sharing.renameByDefault", FIELD_BOOL, LIVE_IDLE_GPUS,
     "A shared resource's name ends in `.shared`, as in `nvidia.com/gpu.shared`.",
     .preset = "false"},
    {"gpu.sharing.failRequestsGreaterThanOne", FIELD_BOOL, LIVE_IDLE_GPUS,
     "A container that asks for several replicas is refused.", .otherwise = "True only with MPS"},
    {"gpu.mig", FIELD_SECTION, LIVE_BY_FIELD, .help = "Multi-Instance GPU."},
    {"gpu.mig.profile", FIELD_TEXT_OR_LIST, LIVE_IDLE_GPUS,
     "One MIG profile fills each GPU, and a list of profiles is the layout of each.",
     .wants = wants_mig_profile},
    {"gpu.mig.strategy", FIELD_CHOICE, LIVE_IDLE_GPUS,
     "With `mixed`, each MIG profile is a resource of its own.", .preset = "single",
     .choices = "single mixed"},
    {"gpu.health", FIELD_SECTION, LIVE_BY_FIELD, .help = "How the GPUs are checked."},
    {"gpu.health.depth", FIELD_CHOICE, LIVE_AT_LAUNCH,
     "With `deep`, a first boot adds about a minute of load on every GPU.", .preset = "quick",
     .choices = "quick deep"},
    {"gpu.health.strict", FIELD_BOOL, LIVE_APPLIED,
     "The checks of GPUs and EFAs that only warn count as failures.", .preset = "false"},
    {"gpu.health.withdraw", FIELD_CHOICE, LIVE_APPLIED,
     "With `node`, a fault of one GPU withdraws them all, as training needs.", .preset = "gpu",
     .choices = "gpu node"},
    {"gpu.health.ignoreXids", FIELD_INT_LIST, LIVE_APPLIED,
     "The XIDs that withdraw no GPU. Listing 154 also ignores the driver's demands for a reset.",
     .min = 1, .max = 9999},
    {"gpu.devicePlugin", FIELD_CHOICE, LIVE_IDLE_GPUS,
     "Who advertises the GPUs: gpuboot's device plugin, NVIDIA's (`external`), gpuboot's DRA "
     "driver (`dra`), or NVIDIA's DRA driver (`none`).", .preset = "builtin",
     .choices = OFFERER_NAMES},
    {"gpu.defaultRuntime", FIELD_CHOICE, LIVE_CONTAINERD,
     "containerd's default runtime. Naming one leaves the toolkit's config alone.",
     .otherwise = "`nvidia` with toolkit 1.18.0 or later, else `runc`", .choices = "runc nvidia"},
    {"gpu.blockJoin", FIELD_BOOL, LIVE_AT_LAUNCH,
     "The node does not register until its GPUs and the required `checks` have passed.",
     .preset = "true"},

    {"images", FIELD_IMAGES, LIVE_APPLIED,
     .help = "The images to pull at boot, each a name or `{name, policy, timeout}`. One that "
     "leaves the list stays until the kubelet collects it."},
    {"podPulls", FIELD_CHOICE, LIVE_KUBELET,
     "With `gpuboot`, every pull that the kubelet makes goes through gpuboot's puller.",
     .preset = "containerd", .choices = "containerd gpuboot"},
    {"models", FIELD_MODELS, LIVE_APPLIED,
     .help = "The models to fetch at boot, each `{name, source, include, exclude, policy, timeout, "
     "mountPath, tokenFrom}`. One that leaves the list is removed once no container has it."},
    {"modelDirectory", FIELD_TEXT, LIVE_AT_BOOT,
     "Where the models are kept, each in a directory of its name.",
     .otherwise = "`models` on the local disks, else " MODEL_DEFAULT_DIRECTORY, .wants = wants_directory},
    {"checks", FIELD_CHECKS, LIVE_APPLIED,
     .help = "Your own checks, each `{name, command, policy, timeout}`. They run as root on every "
     "boot, once the GPUs have passed."},
    {"report", FIELD_SECTION, LIVE_BY_FIELD, .help = "Whom to tell how the boot went."},
    {"report.repair", FIELD_BOOL, LIVE_APPLIED,
     "A lasting failure sets `AcceleratedHardwareReady=False`, which gets the node replaced.",
     .preset = "false"},
    {"report.bundle", FIELD_TEXT, LIVE_APPLIED,
     "A lasting failure uploads the node's logs and files to this S3 prefix, under the instance's "
     "ID.", .wants = wants_s3_prefix},
    {"report.cloudFormation", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "The stack to signal when the first boot ends."},
    {"report.cloudFormation.stack", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The name or ID of the stack that is signalled when the first boot ends.",
     .wants = wants_word},
    {"report.cloudFormation.resource", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The logical ID of the resource in that stack.", .wants = wants_word},
    {"report.lifecycleHook", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "The Auto Scaling launch hook to complete."},
    {"report.lifecycleHook.name", FIELD_TEXT, LIVE_APPLIED,
     "The Auto Scaling launch hook that is completed when a boot ends.", .wants = wants_word},
    {"report.lifecycleHook.group", FIELD_TEXT, LIVE_APPLIED,
     "The Auto Scaling group that has that hook.", .otherwise = "Looked up"},
    {"report.metricsFile", FIELD_TEXT, LIVE_APPLIED, "Where the Prometheus textfile is written.",
     .preset = "/run/gpuboot/gpuboot.prom", .wants = wants_path},

    {"pool", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "What `gpuboot generate` launches the nodes with. A node ignores it."},
    {"pool.name", FIELD_TEXT, LIVE_AT_LAUNCH, "The pool's name.", .preset = "gpu",
     .wants = wants_pool_name},
    {"pool.instanceTypes", FIELD_TEXT_OR_LIST, LIVE_AT_LAUNCH,
     "Up to 20 instance types of one CPU architecture. The document is checked against each.",
     .otherwise = "g4dn.xlarge, or the cheapest with the MIG profile",
     .wants = wants_instance_type},
    {"pool.capacityType", FIELD_CHOICE, LIVE_AT_LAUNCH,
     "How the instances are bought. Only Karpenter takes `any`, which is spot or on-demand.",
     .preset = "on-demand", .choices = CAPACITY_TYPE_NAMES},
    {"pool.capacityReservation", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The reservation for `reserved` or `capacity-block`, by ID, or for Karpenter by a tag as "
     "`KEY=VALUE`.", .wants = wants_capacity_reservation},
    {"pool.efa", FIELD_BOOL, LIVE_AT_LAUNCH,
     "Each instance gets every EFA interface that its type can have.", .preset = "false"},
    {"pool.placementGroup", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The name of the placement group that the instances launch into.",
     .wants = wants_placement_group},
    {"pool.tags", FIELD_TAGS, LIVE_AT_LAUNCH,
     .help = "EC2 tags for the instances and their volumes."},
    {"pool.role", FIELD_TEXT, LIVE_AT_LAUNCH, "The nodes' IAM role, by name or ARN.",
     .otherwise = "For Karpenter, KarpenterNodeRole-CLUSTER", .wants = wants_iam_name},
    {"pool.instanceProfile", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The nodes' instance profile, by name or ARN. It wins over the role.",
     .wants = wants_iam_name},
    {"pool.subnets", FIELD_TEXT_OR_LIST, LIVE_AT_LAUNCH,
     "The subnets, by ID, or for Karpenter by tags as `KEY=VALUE`, which must all match.",
     .otherwise = "For Karpenter, karpenter.sh/discovery=CLUSTER", .wants = wants_subnet},
    {"pool.securityGroups", FIELD_TEXT_OR_LIST, LIVE_AT_LAUNCH,
     "The security groups, given as the subnets are.",
     .otherwise = "For Karpenter, karpenter.sh/discovery=CLUSTER", .wants = wants_security_group},
    {"pool.ami", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The AMI, as an ID, an SSM parameter's path or `al2023@VERSION`. Karpenter and Terraform "
     "also find one by name.", .otherwise = "The name gpuboot-*, or al2023@latest with takeOver",
     .wants = wants_ami},
    {"pool.volume", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "The root volume, which is encrypted gp3."},
    {"pool.volume.size", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The size of the root volume, which is encrypted gp3.", .preset = "100Gi",
     .wants = wants_volume_size},
    {"pool.volume.iops", FIELD_INT, LIVE_AT_LAUNCH, "The root volume's IOPS.",
     .otherwise = "3000, or 4 for each MiB/s", .min = VOLUME_BASE_IOPS, .max = 80000},
    {"pool.volume.throughput", FIELD_INT, LIVE_AT_LAUNCH, "The root volume's throughput, in MiB/s.",
     .preset = "500", .min = 125, .max = 2000},
    {"pool.volume.device", FIELD_TEXT, LIVE_AT_LAUNCH, "The AMI's root device.",
     .otherwise = "`/dev/sda1` if the AMI's SSM path or name says Ubuntu, RHEL, Rocky, AlmaLinux, "
     "CentOS or SUSE, else `/dev/xvda`", .wants = wants_path},
    {"pool.volume.kmsKey", FIELD_TEXT, LIVE_AT_LAUNCH, "The KMS key that encrypts the root volume.",
     .otherwise = "The account's key for EBS", .wants = wants_arn_or_id},
    {"pool.takeOver", FIELD_SECTION, LIVE_BY_FIELD,
     .help = "Where a stock AMI fetches gpuboot at boot."},
    {"pool.takeOver.url", FIELD_TEXT, LIVE_AT_LAUNCH,
     "Where a stock AMI fetches gpuboot's tarball at boot, by https, http or S3.",
     .wants = wants_tarball},
    {"pool.takeOver.sha256", FIELD_TEXT, LIVE_AT_LAUNCH, "The SHA-256 of that tarball.",
     .wants = wants_sha256},
    {"pool.cpuLimit", FIELD_INT, LIVE_AT_LAUNCH, "The most vCPUs that Karpenter launches.",
     .preset = "1000", .min = 0, .max = 1000000},
    {"pool.expireAfter", FIELD_TEXT, LIVE_AT_LAUNCH,
     "The age at which Karpenter replaces a node, or `Never`.", .preset = "720h",
     .wants = wants_karpenter_duration},
    {"pool.consolidation", FIELD_CHOICE, LIVE_AT_LAUNCH,
     "Which nodes Karpenter removes. `WhenEmpty` interrupts no job.", .preset = "WhenEmpty",
     .choices = "WhenEmpty WhenEmptyOrUnderutilized"},
    {"pool.consolidateAfter", FIELD_TEXT, LIVE_AT_LAUNCH,
     "How long Karpenter waits before it removes such a node, or `Never`.", .preset = "5m",
     .wants = wants_karpenter_duration},
    {"pool.minSize", FIELD_INT, LIVE_AT_LAUNCH, "The fewest nodes in a group.", .preset = "0",
     .min = 0, .max = 10000},
    {"pool.maxSize", FIELD_INT, LIVE_AT_LAUNCH, "The most nodes in a group.", .preset = "10",
     .min = 1, .max = 10000},
    {"pool.warmPool", FIELD_INT, LIVE_AT_LAUNCH,
     "How many instances a group keeps prepared and stopped.", .preset = "0", .min = 0,
     .max = 10000},
    {"pool.managed", FIELD_BOOL, LIVE_AT_LAUNCH, "The group is an EKS managed node group.",
     .preset = "false"},

    {"containerd", FIELD_SECTION, LIVE_BY_FIELD, "containerd's settings.", NODEADM},
    {"containerd.config", FIELD_TOML, LIVE_CONTAINERD,
     "Settings that are merged over containerd's default config.", NODEADM},
    {"containerd.baseRuntimeSpec", FIELD_OBJECT, LIVE_CONTAINERD,
     "Settings that are merged over the default OCI spec.", NODEADM},
    {"instance", FIELD_SECTION, LIVE_BY_FIELD, "The machine's settings.", NODEADM},
    {"instance.localStorage", FIELD_SECTION, LIVE_BY_FIELD, "The instance store's disks.", NODEADM},
    {"instance.localStorage.strategy", FIELD_CHOICE, LIVE_AT_BOOT,
     "How the instance store's disks are set up. Without it they are not touched.", NODEADM,
     .choices = DISK_STRATEGY_NAMES},
    {"instance.localStorage.mountPath", FIELD_TEXT, LIVE_AT_BOOT,
     "The directory under which those disks are mounted.", .preset = "/mnt/k8s-disks", NODEADM,
     .wants = wants_path},
    {"instance.localStorage.disabledMounts", FIELD_TEXT_LIST, LIVE_AT_BOOT,
     "The directories that stay on the root volume.", NODEADM,
     .choices = "Containerd PodLogs SOCI"},
    {"instance.environment", FIELD_ENVIRONMENT, LIVE_SERVICES,
     "Environment variables, under `default` for every service, or under one service's name.",
     NODEADM},
    {"instance.network", FIELD_SECTION, LIVE_BY_FIELD, "Settings of systemd-resolved.", NODEADM},
    {"instance.network.nameservers", FIELD_TEXT_LIST, LIVE_APPLIED,
     "The DNS servers that systemd-resolved asks.", NODEADM, .wants = wants_word},
    {"instance.network.domains", FIELD_TEXT_LIST, LIVE_APPLIED,
     "The domains that systemd-resolved searches.", NODEADM, .wants = wants_word},
    {"featureGates", FIELD_SECTION, LIVE_BY_FIELD, "nodeadm's feature gates.", NODEADM},
    {"featureGates.InstanceIdNodeName", FIELD_BOOL, LIVE_NEVER,
     "The Node is named after the instance's ID.", .preset = "false", NODEADM},
    {"featureGates.FastImagePull", FIELD_BOOL, LIVE_AT_BOOT,
     "containerd uses the SOCI snapshotter, which turns gpuboot's puller off.", .preset = "false",
     NODEADM},

    {"bootstrapScript", FIELD_SECTION, LIVE_KUBELET,
     .help = "A call of `bootstrap.sh` sets this section, which gives the node that script's "
     "file layout."},
    {"bootstrapScript.useMaxPods", FIELD_BOOL, LIVE_KUBELET,
     "maxPods follows the instance type, as with `--use-max-pods`.", .preset = "true"},
    {"bootstrapScript.ipFamily", FIELD_CHOICE, LIVE_NEVER,
     "The cluster's IP family, as with `--ip-family`.", .preset = "ipv4", .choices = "ipv4 ipv6"},
    {"bootstrapScript.mountBpfFs", FIELD_BOOL, LIVE_AT_BOOT,
     "The BPF file system is mounted, as with `--mount-bpf-fs`.", .preset = "true"},
    {"bootstrapScript.containerdConfigFile", FIELD_TEXT, LIVE_CONTAINERD,
     "A file that replaces containerd's default config, as with `--containerd-config-file`.",
     .wants = wants_path},
    {"bootstrapScript.pauseAccount", FIELD_TEXT, LIVE_CONTAINERD,
     "The ECR account of the pause image, as with `--pause-container-account`.",
     .otherwise = "EKS's for the region", .wants = wants_word},
    {"bootstrapScript.pauseImage", FIELD_TEXT, LIVE_CONTAINERD,
     "The pause image without its tag, as with `PAUSE_CONTAINER_IMAGE`.",
     .otherwise = "The AMI's, or else EKS's", .wants = wants_word},
    {"bootstrapScript.pauseVersion", FIELD_TEXT, LIVE_CONTAINERD,
     "The pause image's tag, as with `--pause-container-version`.",
     .otherwise = "3.5, for an image that is pulled", .wants = wants_word},
};
/* clang-format on */

const size_t config_field_count = ARRAY_SIZE(config_fields);

const char *live_change_describe(LiveChange live)
{
    static const char *const sentences[LIVE_CHANGE_COUNT] = {
        [LIVE_APPLIED] = "Applied.",
        [LIVE_KUBELET] = "Applied, by a restart of the kubelet.",
        [LIVE_KUBELET_SETTINGS] = "Applied, by a restart of the kubelet, unless it changes a "
                                  "setting that the kubelet is bound to.",
        [LIVE_CONTAINERD] = "Applied to new pods, by a restart of containerd.",
        [LIVE_SERVICES] = "Applied to containerd, the kubelet and gpuboot. Any other service takes "
                          "it when it is next restarted.",
        [LIVE_TOOLKIT] = "Applied: a toolkit that fits stays, and any other is replaced.",
        [LIVE_DRIVER] = "Applied to later installs if the installed driver fits, and else refused. "
                        "Nothing is uninstalled.",
        [LIVE_CLUSTER] = "Applied, by a restart of the kubelet, unless it names another cluster.",
        [LIVE_TAINTS] = "Refused until kubectl has made the same change to the Node.",
        [LIVE_AT_BOOT] = "Refused until the next boot.",
        [LIVE_AT_LAUNCH] = "Refused, since it counts only at launch.",
        [LIVE_NEVER] = "Refused: replace the node.",
        [LIVE_IDLE_GPUS] = "Applied if no pod holds a GPU, and else refused.",
    };
    return sentences[live];
}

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
