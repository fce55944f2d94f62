#include "config/bootstrap_call.h"

#include <strings.h>

typedef struct ScriptOption {
    const char *flag; /* NULL for one that is only a variable */
    const char *variable;
    const char *path; /* the field that takes the value as it is, or NULL */
} ScriptOption;

static const ScriptOption options[] = {
    {"--apiserver-endpoint", "APISERVER_ENDPOINT", "cluster.apiServerEndpoint"},
    {"--aws-api-retry-attempts", "API_RETRY_ATTEMPTS", NULL},
    {"--b64-cluster-ca", "B64_CLUSTER_CA", "cluster.certificateAuthority"},
    {"--cluster-id", "CLUSTER_ID", "cluster.id"},
    {"--container-runtime", "CONTAINER_RUNTIME", NULL},
    {"--containerd-config-file", "CONTAINERD_CONFIG_FILE", "bootstrapScript.containerdConfigFile"},
    {"--dns-cluster-ip", "DNS_CLUSTER_IP", NULL},
    {"--docker-config-json", "DOCKER_CONFIG_JSON", NULL},
    {"--enable-docker-bridge", "ENABLE_DOCKER_BRIDGE", NULL},
    {"--enable-local-outpost", "ENABLE_LOCAL_OUTPOST", NULL},
    {"--ip-family", "IP_FAMILY", "bootstrapScript.ipFamily"},
    {"--kubelet-extra-args", "KUBELET_EXTRA_ARGS", NULL},
    {"--local-disks", "LOCAL_DISKS", NULL},
    {"--mount-bpf-fs", "MOUNT_BPF_FS", NULL},
    {"--pause-container-account", "PAUSE_CONTAINER_ACCOUNT", "bootstrapScript.pauseAccount"},
    {"--pause-container-version", "PAUSE_CONTAINER_VERSION", "bootstrapScript.pauseVersion"},
    {"--service-ipv4-cidr", "SERVICE_IPV4_CIDR", NULL},
    {"--service-ipv6-cidr", "SERVICE_IPV6_CIDR", NULL},
    {"--use-max-pods", "USE_MAX_PODS", NULL},
    {NULL, "PAUSE_CONTAINER_IMAGE", "bootstrapScript.pauseImage"},
};

static const ScriptOption *find_flag(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        if (text_equal(options[i].flag, word))
            return &options[i];
    }
    return NULL;
}

static void set_value(cJSON *values, const char *name, const char *value)
{
    AUTO_FREE char *trimmed = value ? text_trim(xstrdup(value)) : NULL;
    if (text_is_empty(trimmed))
        cJSON_DeleteItemFromObjectCaseSensitive(values, name);
    else
        json_set_string(values, name, trimmed);
}

static void read_operand(const BootstrapCall *call, const char *word, cJSON *values,
                         Diagnostics *diagnostics)
{
    AUTO_FREE char *flag = xstrndup(word, strcspn(word, "="));
    if (!json_member(values, "CLUSTER_NAME") && *word != '-')
        json_set_string(values, "CLUSTER_NAME", word);
    else if (find_flag(flag))
        diagnostics_add(diagnostics, SEVERITY_WARNING, "ignored-argument", call->origin,
                        "put a blank between the flag and its value",
                        "bootstrap.sh does not understand %s=VALUE, so it has no effect", flag);
    else
        diagnostics_add(diagnostics, SEVERITY_WARNING, "ignored-argument", call->origin,
                        "remove it; kubelet flags go in quotes after --kubelet-extra-args",
                        "bootstrap.sh ignores the argument '%.200s'", word);
}

static void read_flag(const BootstrapCall *call, const ScriptOption *option, const char *value,
                      cJSON *values, Diagnostics *diagnostics)
{
    const char *earlier = json_string(values, option->variable);
    if (earlier && !strstr(value, earlier))
        diagnostics_add(diagnostics, SEVERITY_WARNING, "overridden", call->origin,
                        "give the whole value in one place",
                        "%s replaces what %s or an earlier flag gave", option->flag,
                        option->variable);
    set_value(values, option->variable, value);
}

const char *bootstrap_variable(size_t index)
{
    return index < ARRAY_SIZE(options) ? options[index].variable : NULL;
}

cJSON *bootstrap_call_values(const BootstrapCall *call, Diagnostics *diagnostics)
{
    cJSON *values = cJSON_CreateObject();
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        set_value(values, options[i].variable, call->variable(call->context, options[i].variable));

    for (size_t i = 0; i < call->count; i++) {
        AUTO_FREE char *word = text_trim(xstrdup(call->arguments[i]));
        const ScriptOption *option = find_flag(word);
        if (!option && *word)
            read_operand(call, word, values, diagnostics);
        else if (option && (i + 1 == call->count || find_flag(call->arguments[i + 1])))
            diagnostics_add(diagnostics, SEVERITY_ERROR, "missing-value", call->origin,
                            "give it one; put quotes around a variable that may be empty",
                            "%s of bootstrap.sh has no value", word);
        else if (option)
            read_flag(call, option, call->arguments[++i], values, diagnostics);
    }
    return values;
}

static void set_at(cJSON *spec, const char *path, cJSON *value)
{
    const char *dot = strrchr(path, '.');
    AUTO_FREE char *section = xstrndup(path, (size_t)(dot - path));
    json_set(json_ensure_object(spec, section), dot + 1, value);
}

/* The script takes anything but "true" for false. */
static void set_switch(cJSON *spec, const char *path, const char *value)
{
    if (value)
        set_at(spec, path, cJSON_CreateBool(text_equal(value, "true")));
}

static void set_network(const cJSON *values, cJSON *spec, Origin origin, Diagnostics *diagnostics)
{
    const char *family = json_string(values, "IP_FAMILY");
    const char *ipv6_cidr = json_string(values, "SERVICE_IPV6_CIDR");
    bool ipv6 = ipv6_cidr || (family && strcasecmp(family, "ipv6") == 0);
    const char *cidr = ipv6 ? ipv6_cidr : json_string(values, "SERVICE_IPV4_CIDR");
    if (ipv6_cidr && family && strcasecmp(family, "ipv4") == 0)
        diagnostics_add(diagnostics, SEVERITY_ERROR, "conflict", origin, "use --ip-family ipv6",
                        "--service-ipv6-cidr cannot be used with --ip-family ipv4");
    if (cidr)
        set_at(spec, "cluster.cidr", cJSON_CreateString(cidr));

    AUTO_LIST StringList servers = {0};
    if (json_string(values, "DNS_CLUSTER_IP"))
        list_split(&servers, json_string(values, "DNS_CLUSTER_IP"), ", ");
    if (servers.count > 0)
        set_at(spec, "kubelet.config.clusterDNS", json_from_list(&servers));
}

static void check_runtime(const cJSON *values, Origin origin, Diagnostics *diagnostics)
{
    const char *runtime = json_string(values, "CONTAINER_RUNTIME");
    if (runtime && !text_equal(runtime, "containerd"))
        diagnostics_add(diagnostics, SEVERITY_ERROR, "not-supported", origin,
                        "remove --container-runtime",
                        "the container runtime can only be containerd, not '%.100s'", runtime);
    if (json_string(values, "DOCKER_CONFIG_JSON") ||
        text_equal(json_string(values, "ENABLE_DOCKER_BRIDGE"), "true"))
        diagnostics_add(diagnostics, SEVERITY_WARNING, "no-effect", origin, "remove them",
                        "--docker-config-json and --enable-docker-bridge have no effect under "
                        "containerd");
}

/* The script pastes them into a unit file, where a backslash continues the line. */
static void set_kubelet_arguments(cJSON *spec, const char *arguments)
{
    AUTO_FREE char *joined = xstrdup(arguments);
    for (char *end = joined; (end = strstr(end, "\\\n"));)
        end[0] = end[1] = ' ';
    set_at(spec, "kubelet.flags", cJSON_CreateStringArray((const char *[]){joined}, 1));
}

cJSON *bootstrap_values_to_spec(const cJSON *values, Origin origin, Diagnostics *diagnostics)
{
    cJSON *spec = cJSON_CreateObject();
    (void)json_ensure_object(spec, "bootstrapScript");
    json_set_string(json_ensure_object(spec, "cluster"), "name",
                    json_string(values, "CLUSTER_NAME"));
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        const char *value = json_string(values, options[i].variable);
        if (value && options[i].path)
            set_at(spec, options[i].path, cJSON_CreateString(value));
    }
    set_switch(spec, "cluster.enableOutpost", json_string(values, "ENABLE_LOCAL_OUTPOST"));
    set_switch(spec, "bootstrapScript.useMaxPods", json_string(values, "USE_MAX_PODS"));
    set_switch(spec, "bootstrapScript.mountBpfFs", json_string(values, "MOUNT_BPF_FS"));
    set_network(values, spec, origin, diagnostics);
    check_runtime(values, origin, diagnostics);

    const char *disks = json_string(values, "LOCAL_DISKS");
    const char *arguments = json_string(values, "KUBELET_EXTRA_ARGS");
    if (disks && !text_equal(disks, "none"))
        set_at(spec, "instance.localStorage.strategy", cJSON_CreateString(disks));
    if (arguments)
        set_kubelet_arguments(spec, arguments);
    return spec;
}

void bootstrap_print_options(FILE *stream)
{
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        fprintf(stream, "  %-28s$%s\n", options[i].flag ? options[i].flag : "",
                options[i].variable);
}
