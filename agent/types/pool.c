#include "types/pool.h"

#include <ctype.h>
#include <strings.h>

#include "base/spelling.h"

#define DEFAULT_THROUGHPUT_MIB_S 500
#define DEFAULT_MAX_SIZE 10

int64_t volume_size_gib(const char *text)
{
    char *unit = NULL;
    int64_t size = isdigit((unsigned char)*text) ? strtoll(text, &unit, 10) : 0;
    if (size == 0 || size > VOLUME_MAX_GIB)
        return 0;
    unit += strspn(unit, " ");
    if (strcasecmp(unit, "Ti") == 0 || strcasecmp(unit, "TiB") == 0)
        size *= 1024;
    else if (*unit && strcasecmp(unit, "Gi") != 0 && strcasecmp(unit, "GiB") != 0)
        return 0;
    return size > VOLUME_MAX_GIB ? 0 : size;
}

static const char *text_or(const cJSON *section, const char *path, const char *fallback)
{
    const char *text = json_string(section, path);
    return text ? text : fallback;
}

static const char *duration_or(const cJSON *section, const char *path, const char *fallback)
{
    const char *text = text_or(section, path, fallback);
    return strcasecmp(text, "Never") == 0 ? "Never" : text;
}

static StringList texts_of(const cJSON *section, const char *path, bool lower_case)
{
    AUTO_LIST StringList given = {0};
    StringList distinct = {0};
    if (json_string(section, path))
        list_add(&given, json_string(section, path));
    else
        json_strings(section, path, &given);
    for (size_t i = 0; i < given.count; i++) {
        if (lower_case)
            text_lower(given.items[i]);
        if (!list_contains(&distinct, given.items[i]))
            list_add(&distinct, given.items[i]);
    }
    return distinct;
}

static VolumeConfig open_volume(const cJSON *volume)
{
    int64_t throughput = json_int(volume, "throughput", DEFAULT_THROUGHPUT_MIB_S);
    int64_t needed_iops = throughput * VOLUME_IOPS_PER_MIB_S;
    return (VolumeConfig){
        .size_gib = volume_size_gib(text_or(volume, "size", "100Gi")),
        .iops = json_int(volume, "iops",
                         needed_iops > VOLUME_BASE_IOPS ? needed_iops : VOLUME_BASE_IOPS),
        .throughput_mib_s = throughput,
        .device = text_or(volume, "device", "/dev/xvda"),
        .kms_key = json_string(volume, "kmsKey"),
    };
}

static AmiKind kind_of_ami(const char *ami)
{
    const char *id = text_after(ami, "ami-");
    if (id && *id && !id[strspn(id, "0123456789abcdef")])
        return AMI_ID;
    if (text_after(ami, AMI_ALIAS_PREFIX))
        return AMI_ALIAS;
    return *ami == '/' ? AMI_SSM_PARAMETER : AMI_NAME;
}

PoolConfig pool_config_open(const cJSON *section)
{
    const char *url = json_string(section, "takeOver.url");
    const char *ami = text_or(section, "ami", url ? AMI_NEWEST_STOCK : AMI_BAKED_NAME);
    int64_t min_size = json_int(section, "minSize", 0);
    return (PoolConfig){
        .name = text_or(section, "name", "gpu"),
        .instance_types = texts_of(section, "instanceTypes", true),
        .capacity_type = spelling_index(CAPACITY_TYPE_NAMES, json_string(section, "capacityType")),
        .capacity_reservation = json_string(section, "capacityReservation"),
        .efa = json_bool(section, "efa", false),
        .placement_group = json_string(section, "placementGroup"),
        .tags = json_member(section, "tags"),
        .role = json_string(section, "role"),
        .instance_profile = json_string(section, "instanceProfile"),
        .subnets = texts_of(section, "subnets", false),
        .security_groups = texts_of(section, "securityGroups", false),
        .ami = ami,
        .ami_kind = kind_of_ami(ami),
        .volume = open_volume(json_member(section, "volume")),
        .take_over_url = url,
        .take_over_sha256 = json_string(section, "takeOver.sha256"),
        .cpu_limit = json_int(section, "cpuLimit", 1000),
        .expire_after = duration_or(section, "expireAfter", "720h"),
        .consolidates_underused =
            text_equal(json_string(section, "consolidation"), "WhenEmptyOrUnderutilized"),
        .consolidate_after = duration_or(section, "consolidateAfter", "5m"),
        .min_size = min_size,
        .max_size =
            json_int(section, "maxSize", min_size > DEFAULT_MAX_SIZE ? min_size : DEFAULT_MAX_SIZE),
        .warm_size = json_int(section, "warmPool", 0),
        .managed = json_bool(section, "managed", false),
    };
}

void pool_config_clear(PoolConfig *pool)
{
    list_clear(&pool->instance_types);
    list_clear(&pool->subnets);
    list_clear(&pool->security_groups);
}
