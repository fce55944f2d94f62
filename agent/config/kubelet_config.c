#include "config/kubelet_config.h"

#include "base/duration.h"
#include "base/spelling.h"
#include "config/node_marks.h"

/* The names and types are those of k8s.io/kubelet, config/v1beta1/types.go. */
#define INT_KEYS                                                                                   \
    "maxPods podPidsLimit maxOpenFiles port readOnlyPort registryPullQPS registryBurst "           \
    "eventRecordQPS eventBurst healthzPort oomScoreAdj nodeLeaseDurationSeconds "                  \
    "imageGCHighThresholdPercent imageGCLowThresholdPercent nodeStatusMaxImages kubeAPIQPS "       \
    "kubeAPIBurst maxParallelImagePulls evictionMaxPodGracePeriod podsPerCore "                    \
    "iptablesMasqueradeBit iptablesDropBit containerLogMaxFiles containerLogMaxWorkers"
#define BOOL_KEYS                                                                                  \
    "enableServer rotateCertificates serverTLSBootstrap enableDebuggingHandlers "                  \
    "enableContentionProfiling cgroupsPerQOS singleProcessOOMKill runOnce cpuCFSQuota "            \
    "serializeImagePulls mergeDefaultEvictionSettings enableControllerAttachDetach "               \
    "protectKernelDefaults makeIPTablesUtilChains failSwapOn kernelMemcgNotification "             \
    "enableSystemLogHandler enableSystemLogQuery enableProfilingHandler enableDebugFlagsHandler "  \
    "seccompDefault registerNode localStorageCapacityIsolation failCgroupV1"
#define DURATION_KEYS                                                                              \
    "syncFrequency fileCheckFrequency httpCheckFrequency streamingConnectionIdleTimeout "          \
    "nodeStatusUpdateFrequency nodeStatusReportFrequency imageMinimumGCAge imageMaximumGCAge "     \
    "volumeStatsAggPeriod cpuManagerReconcilePeriod runtimeRequestTimeout cpuCFSQuotaPeriod "      \
    "evictionPressureTransitionPeriod containerLogMonitorInterval shutdownGracePeriod "            \
    "shutdownGracePeriodCriticalPods"
#define TEXT_KEYS                                                                                  \
    "apiVersion kind staticPodPath podLogsDir staticPodURL address tlsCertFile "                   \
    "tlsPrivateKeyFile tlsMinVersion healthzBindAddress clusterDomain kubeletCgroups "             \
    "systemCgroups cgroupRoot cgroupDriver cpuManagerPolicy memoryManagerPolicy "                  \
    "topologyManagerPolicy topologyManagerScope hairpinMode podCIDR resolvConf contentType "       \
    "containerLogMaxSize reservedSystemCPUs showHiddenMetricsForVersion systemReservedCgroup "     \
    "kubeReservedCgroup volumePluginDir providerID containerRuntimeEndpoint "                      \
    "imageServiceEndpoint configMapAndSecretChangeDetectionStrategy memoryReservationPolicy "      \
    "imagePullCredentialsVerificationPolicy"
#define TEXT_LIST_KEYS                                                                             \
    "tlsCipherSuites preloadedImagesVerificationAllowlist clusterDNS enforceNodeAllocatable "      \
    "allowedUnsafeSysctls"
#define TEXT_MAP_KEYS                                                                              \
    "cpuManagerPolicyOptions topologyManagerPolicyOptions qosReserved evictionHard evictionSoft "  \
    "evictionSoftGracePeriod evictionMinimumReclaim systemReserved kubeReserved defaultPodSysctls"
#define LIST_KEYS                                                                                  \
    "registerWithTaints shutdownGracePeriodByPodPriority reservedMemory tlsCurvePreferences"
#define MAP_KEYS                                                                                   \
    "authentication authorization userNamespaces staticPodURLHeader memorySwap tracing "           \
    "crashLoopBackOff logging"
#define ALL_KEYS                                                                                   \
    INT_KEYS " " BOOL_KEYS " " DURATION_KEYS " " TEXT_KEYS " " TEXT_LIST_KEYS " " TEXT_MAP_KEYS    \
             " " LIST_KEYS " " MAP_KEYS " featureGates memoryThrottlingFactor"
/* The same, one level down. */
#define INNER_INT_KEYS "verbosity idsPerPod samplingRatePerMillion"

/* Gives NULL after refusing the value. */
typedef cJSON *Convert(Merge *merge, const YamlNode *node, const char *name);

static cJSON *to_int(Merge *merge, const YamlNode *node, const char *name)
{
    int64_t value = 0;
    int64_t limit = text_equal(name, "maxOpenFiles") ? INT64_C(999999999999999) : INT32_MAX;
    if (yaml_int(node, &value) && value >= INT32_MIN && value <= limit)
        return cJSON_CreateNumber((double)value);
    merge_refuse(merge, node, name, "a whole number");
    return NULL;
}

static cJSON *to_number(Merge *merge, const YamlNode *node, const char *name)
{
    double value = 0;
    if (yaml_number(node, &value))
        return cJSON_CreateNumber(value);
    merge_refuse(merge, node, name, "a number");
    return NULL;
}

static cJSON *to_bool(Merge *merge, const YamlNode *node, const char *name)
{
    bool value = false;
    if (yaml_bool(node, &value))
        return cJSON_CreateBool(value);
    merge_refuse(merge, node, name, "true or false");
    return NULL;
}

static cJSON *to_duration(Merge *merge, const YamlNode *node, const char *name)
{
    int64_t duration_ms = 0;
    if (yaml_text(node) && duration_parse(node->text, &duration_ms))
        return cJSON_CreateString(node->text);
    merge_refuse(merge, node, name, "a time with its unit, such as 30s");
    return NULL;
}

static cJSON *to_text(Merge *merge, const YamlNode *node, const char *name)
{
    return merge_expect(merge, node, YAML_KIND_SCALAR, name) ? cJSON_CreateString(node->text)
                                                             : NULL;
}

static cJSON *to_collection(Merge *merge, const YamlNode *node, const char *name, YamlKind kind,
                            Convert *convert)
{
    if (!merge_expect(merge, node, kind, name))
        return NULL;
    AUTO_JSON_INDEX JsonIndex index = {0};
    cJSON *collection = kind == YAML_KIND_MAP ? cJSON_CreateObject() : cJSON_CreateArray();
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        cJSON *value = item->kind == YAML_KIND_NULL
                           ? cJSON_CreateNull()
                           : convert(merge, item, item->key ? item->key : name);
        if (value && kind == YAML_KIND_MAP)
            (void)json_index_set(&index, collection, item->key, value);
        else if (value)
            cJSON_AddItemToArray(collection, value);
    }
    return collection;
}

static cJSON *to_any(Merge *merge, const YamlNode *node, const char *name)
{
    if (node->kind == YAML_KIND_MAP)
        return to_collection(merge, node, name, YAML_KIND_MAP, to_any);
    if (text_equal(name, "enabled"))
        return to_bool(merge, node, name);
    return spelling_is_listed(INNER_INT_KEYS, name) ? to_int(merge, node, name)
                                                    : yaml_to_json(node);
}

static cJSON *convert_member(Merge *merge, const YamlNode *node)
{
    static const struct {
        const char *keys;
        YamlKind kind;
        Convert *convert;
    } types[] = {
        {INT_KEYS, YAML_KIND_SCALAR, to_int},
        {BOOL_KEYS, YAML_KIND_SCALAR, to_bool},
        {DURATION_KEYS, YAML_KIND_SCALAR, to_duration},
        {TEXT_KEYS, YAML_KIND_SCALAR, to_text},
        {"memoryThrottlingFactor", YAML_KIND_SCALAR, to_number},
        {TEXT_LIST_KEYS, YAML_KIND_LIST, to_text},
        {LIST_KEYS, YAML_KIND_LIST, to_any},
        {TEXT_MAP_KEYS, YAML_KIND_MAP, to_text},
        {"featureGates", YAML_KIND_MAP, to_bool},
        {MAP_KEYS, YAML_KIND_MAP, to_any},
    };
    if (node->kind == YAML_KIND_NULL)
        return cJSON_CreateNull();
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (!spelling_is_listed(types[i].keys, node->key))
            continue;
        return types[i].kind == YAML_KIND_SCALAR
                   ? types[i].convert(merge, node, node->key)
                   : to_collection(merge, node, node->key, types[i].kind, types[i].convert);
    }
    bool strict = merge->strict;
    merge->strict &= merge_knows_kubelet(merge);
    merge_unknown_key(merge, node, "the kubelet's config", ALL_KEYS, NULL);
    merge->strict = strict;
    return yaml_to_json(node);
}

static void warn_of_loser(Merge *merge, const char *key, int64_t lost, Origin loser, int64_t won,
                          Origin winner)
{
    AUTO_FREE char *place = origin_describe(winner);
    if (lost != won)
        diagnostics_add(merge->diagnostics, SEVERITY_WARNING, "overridden", loser,
                        "set it in one place", "%s %lld loses to %lld from %s", key,
                        (long long)lost, (long long)won, place);
}

void kubelet_config_set_number(Merge *merge, const Field *field, const YamlNode *node,
                               const char *flag)
{
    const char *key = field_name(field);
    int64_t value = 0;
    if (!yaml_int(node, &value) || value < field->min || value > field->max) {
        AUTO_FREE char *wanted = xasprintf("a whole number from %lld to %lld",
                                           (long long)field->min, (long long)field->max);
        merge_refuse(merge, node, flag ? flag : key, wanted);
        return;
    }
    AUTO_FREE char *origin_key = xasprintf("spec.%s", field->path);
    const cJSON *earlier = json_index_find(&merge->index, merge->origins, origin_key);
    int64_t earlier_value = json_int(merge->spec, field->path, value);
    if (!flag && json_string(earlier, "flag")) {
        warn_of_loser(merge, key, value, merge_origin(merge, node), earlier_value,
                      origin_from_json(earlier));
        return;
    }
    warn_of_loser(merge, key, earlier_value, origin_from_json(earlier), value,
                  merge_origin(merge, node));
    merge_set(merge, field->path, node, cJSON_CreateNumber((double)value));
    json_set_string(json_index_find(&merge->index, merge->origins, origin_key), "flag", flag);
}

void kubelet_config_read_number(Merge *merge, const Field *field, const YamlNode *node)
{
    kubelet_config_set_number(merge, field, node, NULL);
}

/* Returns false for a key that has no other name in the document. */
static bool read_aliased(Merge *merge, const YamlNode *member)
{
    if (text_equal(member->key, "registerWithTaints")) {
        taints_read(merge, field_find("kubelet.taints"), member);
        return true;
    }
    if (!spelling_is_listed("maxPods podPidsLimit", member->key))
        return spelling_is_listed("apiVersion kind", member->key);

    AUTO_FREE char *path = xasprintf("kubelet.%s", member->key);
    AUTO_FREE char *unset = xasprintf("%d", KUBELET_DEFAULT_MAX_PODS);
    YamlNode number = *member;
    if (text_equal(member->key, "maxPods") && text_equal(yaml_text(member), "0"))
        number.text = unset;
    if (member->kind != YAML_KIND_NULL)
        kubelet_config_read_number(merge, field_find(path), &number);
    return true;
}

void kubelet_config_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, field->path))
        return;
    for (const YamlNode *member = node->items; member < node->items + node->count; member++) {
        if (merge_is_shadowed(merge, node, member) || read_aliased(merge, member))
            continue;
        cJSON *value = convert_member(merge, member);
        if (!value)
            continue;
        AUTO_JSON cJSON *over = cJSON_CreateObject();
        json_set(over, member->key, value);
        json_index_merge(&merge->index, json_ensure_object(merge->spec, field->path), over);
        (void)merge_note_origin(merge, member, "%s.%s", field->path, member->key);
    }
}

bool kubelet_config_has_key(const char *key)
{
    return spelling_is_listed(ALL_KEYS, key);
}
