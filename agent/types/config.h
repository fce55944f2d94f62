/* The merged, validated document: its normal form, and a typed view of that. */
#pragma once

#include "format/json.h"
#include "types/health.h"
#include "types/model.h"
#include "types/pool.h"
#include "types/taint.h"

typedef struct ClusterConfig {
    const char *name;
    const char *endpoint;
    const char *certificate_authority; /* base64 */
    const char *cidr;
    const char *id;
    bool outpost;
} ClusterConfig;

/* What the kubelet takes when nothing sets maxPods. */
#define KUBELET_DEFAULT_MAX_PODS 110

typedef struct KubeletConfig {
    const cJSON *config; /* KubeletConfiguration fields, but for those that follow */
    StringList flags;    /* one argument each, unquoted, but for those that follow */
    int64_t max_pods;    /* 0 if the instance type decides */
    bool has_pod_pids_limit;
    int64_t pod_pids_limit;
    const cJSON *labels; /* key to text */
    TaintList taints;
    const char *max_pods_expression;
} KubeletConfig;

/* Beside each enum stand the names of its values in the document, in the same order. */
typedef enum DiskStrategy {
    DISKS_UNTOUCHED,
    DISKS_RAID0,
    DISKS_RAID10,
    DISKS_MOUNT,
} DiskStrategy;
#define DISK_STRATEGY_NAMES "RAID0 RAID10 Mount"

#define DISKS_DEFAULT_MOUNT_PATH "/mnt/k8s-disks"

typedef struct InstanceConfig {
    DiskStrategy disk_strategy;
    const char *mount_path; /* never NULL */
    StringList disabled_mounts;
    const cJSON *environment; /* "default" or a service, to variable, to text */
    StringList nameservers;
    StringList domains;
} InstanceConfig;

typedef enum InstallSource {
    SOURCE_AUTO,
    SOURCE_PACKAGE,
    SOURCE_RUNFILE,
    SOURCE_NONE,
    SOURCE_ARCHIVE,
} InstallSource;
#define INSTALL_SOURCE_NAMES "auto package runfile none"

typedef struct InstallConfig {
    const char *version; /* a request, as in base/version.h */
    InstallSource source;
    const char *url;
    const char *sha256;
    const char *key;
} InstallConfig;

/* Whether the driver comes from a .run file, by its source or by its URL. */
bool install_is_runfile(const InstallConfig *install);

typedef enum ModuleFlavour {
    MODULES_AUTO,
    MODULES_OPEN,
    MODULES_PROPRIETARY,
    MODULES_GRID,
} ModuleFlavour;
#define MODULE_FLAVOUR_NAMES "auto open proprietary grid"

typedef enum SharingMode {
    SHARING_NONE,
    SHARING_TIME_SLICING,
    SHARING_MPS,
} SharingMode;
#define SHARING_MODE_NAMES "none time-slicing mps"
const char *sharing_mode_name(SharingMode mode);

#define REPLICAS_LIMIT 1024

typedef struct SharingConfig {
    SharingMode mode;
    int replicas;         /* 1 without sharing */
    const cJSON *section; /* for sharing_entries */
    bool rename_by_default;
    bool fail_requests_greater_than_one;
} SharingConfig;

typedef struct MigConfig {
    StringList profiles; /* empty leaves MIG off */
    bool fill;           /* the one profile is repeated until the GPU is full */
    bool mixed;
} MigConfig;

/* Who offers the GPUs, and how. */
typedef enum Offerer {
    OFFERER_PLUGIN,
    OFFERER_OTHER_PLUGIN,
    OFFERER_DRA,
    OFFERER_OTHER_DRA,
} Offerer;
#define OFFERER_NAMES "builtin external dra none"
#define DRA_DRIVER "gpu.nvidia.com"

static inline bool offerer_is_gpuboot(Offerer offerer)
{
    return offerer == OFFERER_PLUGIN || offerer == OFFERER_DRA;
}

static inline bool offerer_uses_dra(Offerer offerer)
{
    return offerer == OFFERER_DRA || offerer == OFFERER_OTHER_DRA;
}

typedef struct GpuConfig {
    bool enabled; /* the document has a gpu section */
    InstallConfig driver;
    ModuleFlavour modules;
    bool graphics;
    InstallConfig toolkit;
    InstallConfig cuda;
    bool cuda_install;
    SharingConfig sharing;
    MigConfig mig;
    HealthConfig health;
    Offerer offerer;
    bool nvidia_default_runtime;
    bool chooses_runtime; /* the boot may make nvidia the default, restricted to privileged pods */
    bool block_join;
} GpuConfig;

/* "gpu", or under the strategy mixed "mig-1g.5gb". mig_profile may be NULL. The caller frees it. */
char *gpu_device_kind(const GpuConfig *gpu, const char *mig_profile);
/* Appends each kind that the document gives the node, once. */
void gpu_device_kinds(const GpuConfig *gpu, StringList *ret);
#define GPU_RESOURCE_PREFIX "nvidia.com/"
/* The name by which a pod asks for that kind. */
char *gpu_resource_name(const GpuConfig *gpu, const char *mig_profile);
/* How that kind is shared, with no pointer into the document. One that is whole has 1 replica. */
SharingConfig gpu_sharing_of(const GpuConfig *gpu, const char *mig_profile);
/* The only resources that are shared, each {name} or {name, replicas}; or NULL if all are. */
const cJSON *sharing_entries(const SharingConfig *sharing);
int sharing_entry_replicas(const SharingConfig *sharing, const cJSON *entry);
/* The cluster autoscaler takes a node with this label for unready until it has nvidia.com/gpu. */
#define ACCELERATOR_LABEL "k8s.amazonaws.com/accelerator"
/* Whether the GPUs are offered as nvidia.com/gpu, rather than under other names. */
bool gpu_has_plain_resource(const GpuConfig *gpu);

#define IMAGE_DEFAULT_TIMEOUT "15m"

typedef struct ImageConfig {
    const char *name; /* a full reference */
    Policy policy;
    int64_t timeout_ms;
} ImageConfig;

typedef struct ReportConfig {
    bool repair;
    const char *stack; /* CloudFormation's, with the resource in it */
    const char *resource;
    const char *hook_name;
    const char *hook_group;
    const char *metrics_file;
    const char *bundle; /* an S3 prefix */
} ReportConfig;

/* What a call of bootstrap.sh says that a NodeConfig cannot. */
typedef struct BootstrapScriptConfig {
    bool enabled; /* the node has that script's file layout */
    bool use_max_pods;
    bool ipv6;
    bool mount_bpf_fs;
    const char *containerd_config_file;
    const char *pause_account;
    const char *pause_image; /* without a tag */
    const char *pause_version;
} BootstrapScriptConfig;

/* Strings and objects point into document, and are NULL where nothing was given. */
typedef struct Config {
    cJSON *document; /* the "config" of `check --json` */
    cJSON *origins;  /* its "origins"; a default has none */
    bool wait_for_scripts;
    ClusterConfig cluster;
    KubeletConfig kubelet;
    const char *containerd_toml;
    const cJSON *base_runtime_spec;
    InstanceConfig instance;
    bool instance_id_node_name;
    bool fast_image_pull;
    GpuConfig gpu;
    bool serves_pod_pulls;
    ImageConfig *images;
    size_t image_count;
    ModelConfig *models;
    size_t model_count;
    const char *model_directory;
    UserCheck *checks;
    size_t check_count;
    ReportConfig report;
    PoolConfig pool;
    BootstrapScriptConfig bootstrap_script;
} Config;

/* Builds the view of a document in normal form. Takes over both; origins may be NULL. */
void config_open(Config *ret, cJSON *document, cJSON *origins);
/* The value of the last kubelet flag with this name, which has no dashes; or NULL. */
const char *config_kubelet_flag(const Config *config, const char *name);
/* Whether the models are to go to the instance store, if the instance has one. */
bool config_has_models_on_local_disks(const Config *config);
/* Whether a kubelet flag, not a field, gave "maxPods" or "podPidsLimit". */
bool config_set_by_flag(const Config *config, const char *key);
void config_clear(Config *config);
#define AUTO_CONFIG AUTO(config_clear)
