#include "types/facts.h"

typedef enum FactType {
    FACT_TEXT,
    FACT_INT,
    FACT_INT64,
    FACT_BOOL,
} FactType;

typedef struct FactRow {
    const char *key;
    FactType type;
    size_t offset;
    const char *example;
} FactRow;

#define AT(member) offsetof(Facts, member)

static const FactRow rows[] = {
    {"instanceId", FACT_TEXT, AT(instance_id), "i-1234567890abcdef0"},
    {"instanceType", FACT_TEXT, AT(instance_type), NULL},
    {"region", FACT_TEXT, AT(region), "us-west-2"},
    {"zone", FACT_TEXT, AT(zone), NULL},
    {"cpuCount", FACT_INT, AT(cpu_count), NULL},
    {"memoryMiB", FACT_INT64, AT(memory_mib), NULL},
    {"gpuCount", FACT_INT, AT(gpu_count), NULL},
    {"kubeletVersion", FACT_TEXT, AT(kubelet_version), "1.36.0"},
    {"containerdVersion", FACT_TEXT, AT(containerd_version), "2.2.0"},
    {"gpubootPath", FACT_TEXT, AT(gpuboot_path), "/usr/bin/gpuboot"},
    {"kubeletPath", FACT_TEXT, AT(kubelet_path), "/usr/bin/kubelet"},
    {"containerdPath", FACT_TEXT, AT(containerd_path), "/usr/bin/containerd"},
    {"runcPath", FACT_TEXT, AT(runc_path), "/usr/sbin/runc"},
    {"iptablesPath", FACT_TEXT, AT(iptables_path), "/usr/sbin/iptables"},
    {"nvidiaRuntimePath", FACT_TEXT, AT(nvidia_runtime_path), NULL},
    {"hasKubeletUnit", FACT_BOOL, AT(has_kubelet_unit), NULL},
    {"hasContainerdUnit", FACT_BOOL, AT(has_containerd_unit), NULL},
    {"lacksSandboxArchive", FACT_BOOL, AT(lacks_sandbox_archive), NULL},
    {"hasSoci", FACT_BOOL, AT(has_soci), NULL},
    {"clusterEndpoint", FACT_TEXT, AT(cluster.endpoint), NULL},
    {"clusterCertificateAuthority", FACT_TEXT, AT(cluster.certificate_authority), NULL},
    {"clusterCidr", FACT_TEXT, AT(cluster.cidr), NULL},
    {"clusterId", FACT_TEXT, AT(cluster.id), NULL},
    {"clusterOnOutpost", FACT_BOOL, AT(cluster.outpost), NULL},
    {"nodeName", FACT_TEXT, AT(node_name), NULL},
    {"nodeIp", FACT_TEXT, AT(node_ip), NULL},
    {"networkInterfaces", FACT_INT, AT(network_interfaces), NULL},
    {"addressesPerInterface", FACT_INT, AT(addresses_per_interface), NULL},
    {"efaCount", FACT_INT, AT(efa_count), NULL},
};

static void *slot_of(Facts *facts, const FactRow *row)
{
    return (char *)facts + row->offset;
}

cJSON *facts_to_json(const Facts *facts)
{
    cJSON *json = cJSON_CreateObject();
    for (const FactRow *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        const void *slot = (const char *)facts + row->offset;
        if (row->type == FACT_TEXT)
            json_set_string(json, row->key, *(char *const *)slot);
        else if (row->type == FACT_INT)
            cJSON_AddNumberToObject(json, row->key, *(const int *)slot);
        else if (row->type == FACT_INT64)
            cJSON_AddNumberToObject(json, row->key, (double)*(const int64_t *)slot);
        else
            cJSON_AddBoolToObject(json, row->key, *(const bool *)slot);
    }
    return json;
}

void facts_from_json(Facts *facts, const cJSON *json)
{
    for (const FactRow *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        void *slot = slot_of(facts, row);
        if (row->type == FACT_TEXT && json_string(json, row->key))
            text_replace(slot, json_string(json, row->key));
        else if (row->type == FACT_INT)
            *(int *)slot = (int)json_int(json, row->key, *(int *)slot);
        else if (row->type == FACT_INT64)
            *(int64_t *)slot = json_int(json, row->key, *(int64_t *)slot);
        else if (row->type == FACT_BOOL)
            *(bool *)slot = json_bool(json, row->key, *(bool *)slot);
    }
}

static const FactRow *find_row(const char *key)
{
    for (const FactRow *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (text_equal(row->key, key))
            return row;
    }
    return NULL;
}

static cJSON *typed_value(const FactRow *row, const YamlNode *node)
{
    bool truth = false;
    int64_t number = 0;
    if (!row || !yaml_text(node))
        return yaml_to_json(node);
    if (row->type == FACT_BOOL && yaml_bool(node, &truth))
        return cJSON_CreateBool(truth);
    if (row->type != FACT_TEXT && yaml_int(node, &number))
        return cJSON_CreateNumber((double)number);
    return cJSON_CreateString(node->text);
}

cJSON *facts_yaml_to_json(const YamlNode *map)
{
    cJSON *json = cJSON_CreateObject();
    for (const YamlNode *fact = map->items; fact < map->items + map->count; fact++)
        json_set(json, fact->key, typed_value(find_row(fact->key), fact));
    return json;
}

static int check_value(const FactRow *row, const cJSON *value, Error *err)
{
    const char *wanted = NULL;
    if (row->type == FACT_TEXT && text_is_empty(cJSON_GetStringValue(value)))
        wanted = "a string that is not empty";
    else if (row->type == FACT_BOOL && !cJSON_IsBool(value))
        wanted = "true or false";
    else if ((row->type == FACT_INT || row->type == FACT_INT64) &&
             (!cJSON_IsNumber(value) || value->valuedouble != value->valueint ||
              value->valueint < 0 || value->valueint > (row->type == FACT_INT ? 9999 : 1 << 30)))
        wanted = "a whole number that a machine can have";
    if (!wanted)
        return 0;
    (void)error_set(err, -EINVAL, "the fact '%s' has the wrong kind of value", row->key);
    return error_fix(err, "give it %s", wanted);
}

int facts_check_json(const cJSON *json, Error *err)
{
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, json) {
        const FactRow *row = find_row(value->string);
        if (row) {
            if (check_value(row, value, err) < 0)
                return error_code(err);
            continue;
        }
        AUTO_BUFFER Buffer keys = {0};
        for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
            buffer_printf(&keys, "%s%s", i ? ", " : "", rows[i].key);
        (void)error_set(err, -EINVAL, "there is no fact '%s'", value->string ? value->string : "");
        return error_fix(err, "use one of %s", keys.data);
    }
    return 0;
}

/* A size names its vCPUs: "large" has 2, "xlarge" 4, "12xlarge" and "metal-12xl" 48. */
static int usual_cpu_count(const char *instance_type)
{
    const char *size = instance_type ? strchr(instance_type, '.') : NULL;
    if (!size || text_equal(size, ".xlarge"))
        return 4;
    long multiple = strtol(size + strcspn(size, "0123456789"), NULL, 10);
    if (multiple > 0 && multiple < 1000)
        return 4 * (int)multiple;
    return text_equal(size, ".metal") ? 96 : 2;
}

void facts_fill_examples(Facts *facts)
{
    for (const FactRow *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (row->example && !*(char **)slot_of(facts, row))
            text_replace(slot_of(facts, row), row->example);
    }
    if (!facts->zone)
        facts->zone = xasprintf("%sa", facts->region);
    if (facts->cpu_count == 0)
        facts->cpu_count = usual_cpu_count(facts->instance_type);
    if (facts->memory_mib == 0)
        facts->memory_mib = (int64_t)facts->cpu_count * 4096;
}

void facts_clear(Facts *facts)
{
    for (const FactRow *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (row->type == FACT_TEXT)
            free(*(char **)slot_of(facts, row));
    }
    *facts = (Facts){0};
}

void cluster_facts_from_config(ClusterFacts *cluster, const ClusterConfig *config)
{
    if (config->endpoint)
        text_replace(&cluster->endpoint, config->endpoint);
    if (config->certificate_authority)
        text_replace(&cluster->certificate_authority, config->certificate_authority);
    if (config->cidr)
        text_replace(&cluster->cidr, config->cidr);
    if (config->id)
        text_replace(&cluster->id, config->id);
    cluster->outpost |= config->outpost;
}
