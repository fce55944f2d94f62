/* The document's pool section, with its defaults. Only `generate` acts on it. */
#pragma once

#include "format/json.h"

typedef enum CapacityType {
    CAPACITY_ON_DEMAND,
    CAPACITY_SPOT,
    CAPACITY_ANY,
    CAPACITY_RESERVED,
    CAPACITY_BLOCK,
} CapacityType;
#define CAPACITY_TYPE_NAMES "on-demand spot any reserved capacity-block"

/* Of gp3, as EC2's API describes it. The largest size is the one that Karpenter takes. */
#define VOLUME_MAX_GIB 59000
#define VOLUME_BASE_IOPS 3000
#define VOLUME_MAX_IOPS_PER_GIB 500
#define VOLUME_IOPS_PER_MIB_S 4

typedef struct VolumeConfig {
    int64_t size_gib;
    int64_t iops;
    int64_t throughput_mib_s;
    const char *device;
    const char *kms_key;
} VolumeConfig;

typedef enum AmiKind {
    AMI_ID,
    AMI_ALIAS, /* al2023@VERSION */
    AMI_SSM_PARAMETER,
    AMI_NAME,
} AmiKind;

#define AMI_ALIAS_PREFIX "al2023@"
#define AMI_NEWEST_STOCK AMI_ALIAS_PREFIX "latest"
#define AMI_BAKED_NAME "gpuboot-*"

/* Strings point into the document, and are NULL where there is no default. */
typedef struct PoolConfig {
    const char *name;
    StringList instance_types;
    CapacityType capacity_type;
    const char *capacity_reservation; /* an id, or a tag as KEY=VALUE */
    bool efa;
    const char *placement_group; /* its name */
    const cJSON *tags;           /* an object of strings */
    const char *role;
    const char *instance_profile;
    StringList subnets; /* each an id, or a tag as KEY=VALUE */
    StringList security_groups;
    const char *ami;
    AmiKind ami_kind;
    VolumeConfig volume;
    const char *take_over_url;
    const char *take_over_sha256;

    /* For Karpenter. */
    int64_t cpu_limit;
    const char *expire_after;
    bool consolidates_underused;
    const char *consolidate_after;

    /* For a launch template's group. */
    int64_t min_size;
    int64_t max_size;
    int64_t warm_size;
    bool managed;
} PoolConfig;

/* section is in normal form, and may be NULL. */
PoolConfig pool_config_open(const cJSON *section);
void pool_config_clear(PoolConfig *pool);

/* "100", "100Gi" or "1Ti" in GiB; 0 for any other text, or past the limit. */
int64_t volume_size_gib(const char *text);
