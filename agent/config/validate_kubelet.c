/* Values that have the right type, and that the kubelet still exits over. */
#include <ctype.h>

#include "base/duration.h"
#include "base/spelling.h"
#include "base/version.h"
#include "catalog/kubelet_gates.h"
#include "config/validate_services.h"

/* From Kubernetes: cmd/kubelet/app/server.go and pkg/kubelet/eviction/helpers.go. */
#define RESOURCES "cpu memory ephemeral-storage pid"
#define SIGNALS                                                                                    \
    "memory.available allocatableMemory.available nodefs.available nodefs.inodesFree "             \
    "imagefs.available imagefs.inodesFree containerfs.available containerfs.inodesFree "           \
    "pid.available"
#define DIGITS "0123456789"
#define QUANTITY "a quantity such as 500Mi, 2Gi, 2G or 250m"

/* A setting of the kubelet as it is in force: by the flag if there is one, else by the field. */
typedef struct InForce {
    Merge *merge;
    char *name;
    Origin origin;
    cJSON *value; /* NULL if neither is given */
} InForce;

/* Gives what to write, or NULL if the value will do. */
typedef const char *ValueRule(const char *text);

static void in_force_clear(InForce *setting)
{
    free(setting->name);
    cJSON_Delete(setting->value);
}

static void add_pairs(cJSON *map, const char *text, char separator)
{
    AUTO_JSON_INDEX JsonIndex index = {0};
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, text, ",");
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = strchrnul(pairs.items[i], separator);
        if (*value)
            *value++ = '\0';
        (void)json_index_set(&index, map, text_trim(pairs.items[i]),
                             cJSON_CreateString(text_trim(value)));
    }
}

/* A flag that is given twice adds to its map. separator is 0 for a flag that has one value. */
static InForce from_flags(Merge *merge, const Config *config, const char *flag, char separator)
{
    InForce setting = {.merge = merge, .name = xasprintf("--%s", flag)};
    AUTO_FREE char *prefix = xasprintf("--%s=", flag);
    size_t last = 0;
    for (size_t i = 0; i < config->kubelet.flags.count; i++) {
        const char *text = text_after(config->kubelet.flags.items[i], prefix);
        if (!text)
            continue;
        last = i;
        if (!separator || !setting.value) {
            cJSON_Delete(setting.value);
            setting.value = separator ? cJSON_CreateObject() : cJSON_CreateString(text);
        }
        if (separator)
            add_pairs(setting.value, text, separator);
    }
    AUTO_FREE char *path = xasprintf("kubelet.flags[%zu]", last);
    if (setting.value)
        setting.origin = merge_origin_of(merge, path);
    return setting;
}

static InForce from_field(Merge *merge, const Config *config, const char *key)
{
    InForce setting = {merge, xstrdup(key),
                       .value = cJSON_Duplicate(json_at(config->kubelet.config, key), true)};
    AUTO_FREE char *path = xasprintf("kubelet.config.%.*s", (int)strcspn(key, "."), key);
    if (setting.value)
        setting.origin = merge_origin_of(merge, path);
    return setting;
}

static InForce in_force(Merge *merge, const Config *config, const char *key, const char *flag,
                        char separator)
{
    return config_kubelet_flag(config, flag) ? from_flags(merge, config, flag, separator)
                                             : from_field(merge, config, key);
}

#define report(setting, severity, code, ...)                                                       \
    diagnostics_add((setting)->merge->diagnostics, severity, code, (setting)->origin, __VA_ARGS__)

/* The grammar of k8s.io/apimachinery's resource.Quantity. ret gets the number before the unit. */
static bool parse_quantity(const char *text, double *ret)
{
    const char *unit = text + (*text == '+' || *text == '-');
    unit += strspn(unit, DIGITS);
    if (*unit == '.')
        unit += 1 + strspn(unit + 1, DIGITS);
    AUTO_FREE char *number = xstrndup(text, (size_t)(unit - text));
    *ret = strtod(number, NULL);
    int64_t exponent = 0;
    return *text && (!*unit || spelling_is_listed("n u m k M G T P E Ki Mi Gi Ti Pi Ei", unit) ||
                     (tolower((unsigned char)*unit) == 'e' && text_to_int(unit + 1, &exponent)));
}

/* The kubelet takes "5%%" too, as people write it for systemd or a template. */
static bool parse_percentage(const char *text, double *ret)
{
    char *end = NULL;
    *ret = strtod(text, &end);
    return end > text && *end == '%' && !end[strspn(end, "%")];
}

static const char *wants_quantity(const char *text)
{
    double number = 0;
    return parse_quantity(text, &number) && number >= 0 ? NULL : QUANTITY;
}

static const char *wants_threshold(const char *text)
{
    double number = 0;
    bool fits = parse_percentage(text, &number) ? number >= 0 && number <= 100
                                                : parse_quantity(text, &number) && number > 0;
    return fits ? NULL : "a percentage up to 100%, or a quantity above 0 such as 500Mi";
}

static const char *wants_reclaim(const char *text)
{
    double number = 0;
    bool fits = parse_percentage(text, &number) ? number > 0 : !wants_quantity(text);
    return fits ? NULL : "a percentage above 0%, or a quantity such as 500Mi";
}

static const char *wants_period(const char *text)
{
    int64_t period_ms = 0;
    return duration_parse(text, &period_ms) && period_ms >= 0 ? NULL
                                                              : "a time with its unit, such as 30s";
}

static void check_value(const InForce *setting, const cJSON *value, const char *wanted)
{
    if (!wanted)
        return;
    AUTO_FREE char *fix = xasprintf("write %s", wanted);
    bool is_entry = value != setting->value;
    report(setting, SEVERITY_ERROR, "invalid-value", fix,
           "the kubelet exits, since %.100s%s%s cannot be '%.200s'", is_entry ? value->string : "",
           is_entry ? " in " : "", setting->name, cJSON_GetStringValue(value));
}

static void check_entry(const InForce *setting, const cJSON *entry, const char *keys,
                        ValueRule *rule)
{
    /* A null takes the default's entry away. */
    if (!cJSON_IsString(entry))
        return;
    if (spelling_is_listed(keys, entry->string)) {
        check_value(setting, entry, rule(entry->valuestring));
        return;
    }
    AUTO_FREE char *nearest = spelling_nearest(keys, entry->string);
    AUTO_FREE char *all = spelling_alternatives(keys);
    AUTO_FREE char *fix =
        nearest ? xasprintf("did you mean '%s'?", nearest) : xasprintf("use %s", all);
    report(setting, SEVERITY_ERROR, "invalid-value", fix,
           "the kubelet exits, since %s cannot have the key '%.200s'", setting->name,
           entry->string);
}

static void check_maps(Merge *merge, const Config *config)
{
    static const struct {
        const char *key;
        const char *flag;
        char separator;
        const char *keys;
        ValueRule *rule;
    } maps[] = {
        {"kubeReserved", "kube-reserved", '=', RESOURCES, wants_quantity},
        {"systemReserved", "system-reserved", '=', RESOURCES, wants_quantity},
        {"evictionHard", "eviction-hard", '<', SIGNALS, wants_threshold},
        {"evictionSoft", "eviction-soft", '<', SIGNALS, wants_threshold},
        {"evictionSoftGracePeriod", "eviction-soft-grace-period", '=', SIGNALS, wants_period},
        {"evictionMinimumReclaim", "eviction-minimum-reclaim", '=', SIGNALS, wants_reclaim},
    };
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
        AUTO(in_force_clear)
        InForce setting = in_force(merge, config, maps[i].key, maps[i].flag, maps[i].separator);
        const cJSON *entry = NULL;
        cJSON_ArrayForEach (entry, setting.value)
            check_entry(&setting, entry, maps[i].keys, maps[i].rule);
    }
}

static void check_reserved_memory(Merge *merge, const Config *config)
{
    AUTO(in_force_clear) InForce setting = from_field(merge, config, "reservedMemory");
    const cJSON *node = NULL, *limit = NULL;
    cJSON_ArrayForEach (node, setting.value) {
        const cJSON *limits = json_member(node, "limits");
        cJSON_ArrayForEach (limit, limits) {
            if (limit->string && cJSON_IsString(limit))
                check_value(&setting, limit, wants_quantity(limit->valuestring));
        }
    }
}

static void check_texts(Merge *merge, const Config *config)
{
    static const struct {
        const char *key;
        const char *flag;
        const char *choices; /* NULL for a quantity */
    } texts[] = {
        {"containerLogMaxSize", "container-log-max-size", NULL},
        {"cpuManagerPolicy", "cpu-manager-policy", "none static"},
        {"memoryManagerPolicy", "memory-manager-policy", "None Static"},
        {"topologyManagerPolicy", "topology-manager-policy",
         "none best-effort restricted single-numa-node"},
        {"topologyManagerScope", "topology-manager-scope", "container pod"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        AUTO(in_force_clear)
        InForce setting = in_force(merge, config, texts[i].key, texts[i].flag, 0);
        const char *text = cJSON_GetStringValue(setting.value), *choices = texts[i].choices;
        double number = 0;
        if (text_is_empty(text) ||
            (choices ? spelling_is_listed(choices, text) : parse_quantity(text, &number)))
            continue;
        AUTO_FREE char *wanted = choices ? spelling_alternatives(choices) : xstrdup(QUANTITY);
        check_value(&setting, setting.value, wanted);
    }
}

static void report_unknown_gate(const InForce *setting, const char *name, int minor)
{
    AUTO_FREE char *nearest = kubelet_gate_nearest(name);
    AUTO_FREE char *fix = nearest ? xasprintf("did you mean %s?", nearest) : xstrdup("remove it");
    if (nearest || (minor >= KUBELET_GATES_OLDEST && minor <= KUBELET_GATES_NEWEST))
        report(
            setting, SEVERITY_WARNING, "feature-gate", fix,
            "no kubelet from 1.%d to 1.%d has the feature gate %.200s, and one that lacks it exits",
            KUBELET_GATES_OLDEST, KUBELET_GATES_NEWEST, name);
}

/* Only warnings, since a patch release can change a gate. */
static void check_gate(const InForce *setting, const char *name, bool is_on)
{
    int minor = (int)version_part(merge_kubelet_version(setting->merge), 1), since = 0;
    KubeletGate state = kubelet_gate_state(name, minor, &since);
    if (state == KUBELET_GATE_UNKNOWN)
        report_unknown_gate(setting, name, minor);
    else if (state == KUBELET_GATE_REMOVED)
        report(setting, SEVERITY_WARNING, "feature-gate", "remove it",
               "kubelet 1.%d exits over the feature gate %s, which 1.%d and later lack", minor,
               name, since);
    else if (state == KUBELET_GATE_NOT_YET)
        report(setting, SEVERITY_WARNING, "feature-gate", "remove it, or use a newer kubelet",
               "kubelet 1.%d exits over the feature gate %s, which came in 1.%d", minor, name,
               since);
    else if (state == (is_on ? KUBELET_GATE_LOCKED_OFF : KUBELET_GATE_LOCKED_ON))
        report(setting, SEVERITY_WARNING, "feature-gate", "remove it",
               "kubelet 1.%d exits over the feature gate %s, which is always %s in 1.%d and later",
               minor, name, is_on ? "off" : "on", since);
}

/* Unlike other flags, this one adds to the field. */
static void check_gates(Merge *merge, const Config *config)
{
    AUTO(in_force_clear) InForce flag = from_flags(merge, config, "feature-gates", '=');
    AUTO(in_force_clear) InForce field = from_field(merge, config, "featureGates");
    const cJSON *gate = NULL;
    cJSON_ArrayForEach (gate, field.value) {
        if (cJSON_IsBool(gate))
            check_gate(&field, gate->string, cJSON_IsTrue(gate));
    }
    cJSON_ArrayForEach (gate, flag.value) {
        bool is_on = spelling_is_listed("1 t T true TRUE True", gate->valuestring);
        if (is_on || spelling_is_listed("0 f F false FALSE False", gate->valuestring))
            check_gate(&flag, gate->string, is_on);
        else
            check_value(&flag, gate, "NAME=true or NAME=false");
    }
}

void validate_kubelet(Merge *merge, const Config *config)
{
    check_maps(merge, config);
    check_reserved_memory(merge, config);
    check_texts(merge, config);
    check_gates(merge, config);
}
