#include "generate/node_config.h"

#include <strings.h>

#include "base/redact.h"
#include "base/spelling.h"
#include "config/fields.h"
#include "net/proxies.h"

#define DEFAULT_VARIABLES "instance.environment.default"
#define IMDS_ADDRESS "169.254.169.254"

bool variable_affects_calls(const char *name)
{
    const char *suffix = strrchr(name, '_');
    return text_after(name, "AWS_") || (suffix && strcasecmp(suffix, "_proxy") == 0) ||
           spelling_is_listed("SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE", name);
}

static void move(cJSON *from, cJSON *to, const char *key)
{
    cJSON *value = cJSON_DetachItemFromObjectCaseSensitive(from, key);
    if (value)
        json_set(to, key, value);
}

static void drop_if_empty(cJSON *object, const char *key)
{
    const cJSON *member = json_member(object, key);
    if (member && !member->child)
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
}

static bool holds_a_secret(const char *text)
{
    AUTO_FREE char *redacted = text ? redact_all(text) : NULL;
    return !text_equal(text, redacted);
}

/* A proxy can be written without its scheme, and so not look like a URL. */
static bool variable_holds_a_secret(const cJSON *variable)
{
    AUTO_FREE char *entry = xasprintf("%s=%s", variable->string, variable->valuestring);
    return holds_a_secret(entry) || strchr(variable->valuestring, '@');
}

static bool was_in_node_config(const Recipe *recipe, const char *service, const cJSON *variable)
{
    const cJSON *services = json_at(recipe->node_config, "instance.environment");
    return json_member(json_member(services, service), variable->string);
}

/* nodeadm prints its config on the console, so it gets no variable that it has no use for. */
static bool nodeadm_needs(const Recipe *recipe, const char *service, const cJSON *variable)
{
    return text_equal(service, "default") && variable_affects_calls(variable->string) &&
           !(recipe->config.instance_id_node_name && variable_holds_a_secret(variable));
}

static void move_variables(const Recipe *recipe, cJSON *from, cJSON *to)
{
    AUTO_JSON cJSON *services = cJSON_Duplicate(from, true);
    const cJSON *service = NULL, *variable = NULL;
    cJSON_ArrayForEach (service, services) {
        const char *name = service->string;
        json_set(to, name, cJSON_CreateObject());
        cJSON_ArrayForEach (variable, service) {
            if (was_in_node_config(recipe, name, variable) || nodeadm_needs(recipe, name, variable))
                move(json_member(from, name), json_member(to, name), variable->string);
        }
        drop_if_empty(from, name);
        drop_if_empty(to, name);
    }
}

static bool has_to_stay(const Recipe *recipe, const Field *field, const cJSON *value)
{
    return field->type == FIELD_TOML && holds_a_secret(value->valuestring) &&
           !holds_a_secret(json_string(recipe->node_config, field->path));
}

static void move_section(const Recipe *recipe, const char *path, cJSON *from, cJSON *to)
{
    for (const Field *field = config_fields; field < config_fields + config_field_count; field++) {
        const char *name = field_name(field);
        cJSON *value = field_is_in(field, path) ? json_member(from, name) : NULL;
        if (!value || !field->in_node_config || has_to_stay(recipe, field, value))
            continue;
        if (field->type != FIELD_SECTION && field->type != FIELD_ENVIRONMENT) {
            move(from, to, name);
            continue;
        }
        if (field->type == FIELD_SECTION)
            move_section(recipe, field->path, value, json_ensure_object(to, name));
        else
            move_variables(recipe, value, json_ensure_object(to, name));
        drop_if_empty(from, name);
        drop_if_empty(to, name);
    }
}

/* One whose value IMDS gives has no such form, and stays. */
static void turn_labels_into_a_flag(cJSON *kubelet, StringList *flags)
{
    AUTO_JSON cJSON *labels = cJSON_Duplicate(json_member(kubelet, "labels"), true);
    AUTO_LIST StringList pairs = {0};
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels) {
        if (!cJSON_IsString(label))
            continue;
        list_printf(&pairs, "%s=%s", label->string, label->valuestring);
        cJSON_DeleteItemFromObjectCaseSensitive(json_member(kubelet, "labels"), label->string);
    }
    drop_if_empty(kubelet, "labels");
    AUTO_FREE char *joined = list_join(&pairs, ",");
    if (pairs.count > 0)
        list_printf(flags, "--node-labels=%s", joined);
}

static void turn_taints_into_a_flag(cJSON *kubelet, StringList *flags)
{
    AUTO_LIST StringList taints = {0};
    json_strings(kubelet, "taints", &taints);
    cJSON_DeleteItemFromObjectCaseSensitive(kubelet, "taints");
    AUTO_FREE char *joined = list_join(&taints, ",");
    if (taints.count > 0)
        list_printf(flags, "--register-with-taints=%s", joined);
}

/* Into the kubelet's own flags and fields, which is how a NodeConfig says the same. */
static void rewrite_kubelet(cJSON *kubelet)
{
    AUTO_LIST StringList flags = {0};
    json_strings(kubelet, "flags", &flags);
    turn_labels_into_a_flag(kubelet, &flags);
    turn_taints_into_a_flag(kubelet, &flags);
    json_set(kubelet, "flags", json_from_list(&flags));
    move(kubelet, json_ensure_object(kubelet, "config"), "maxPods");
    move(kubelet, json_member(kubelet, "config"), "podPidsLimit");
    drop_if_empty(kubelet, "flags");
    drop_if_empty(kubelet, "config");
}

static void warn_of_printed_secrets(const Recipe *recipe, const cJSON *spec)
{
    const cJSON *variables = json_at(spec, DEFAULT_VARIABLES), *variable = NULL;
    cJSON_ArrayForEach (variable, variables) {
        AUTO_FREE char *path = xasprintf(DEFAULT_VARIABLES ".%s", variable->string);
        if (!was_in_node_config(recipe, "default", variable) && variable_holds_a_secret(variable))
            recipe_warning(recipe, path, "nodeadm",
                           "bake gpuboot into the AMI, or turn InstanceIdNodeName on",
                           "nodeadm needs %s to call EC2, and prints it on the serial console "
                           "with the secret in it",
                           variable->string);
    }
}

static void warn_of_the_route(const Recipe *recipe, const Launch *launch, const Proxies *proxies)
{
    const char *exceptions = proxies->exceptions ? proxies->exceptions : "";
    if (launch->script_sets_proxy && !proxies->https)
        diagnostics_add(recipe->diagnostics, SEVERITY_WARNING, "nodeadm", (Origin){0},
                        "set the proxy under " DEFAULT_VARIABLES " too",
                        "nodeadm calls EC2 before the part that sets a proxy has run, and without "
                        "a direct route that holds the boot up for 10 minutes");
    if (!text_is_empty(proxies->http) && !strstr(exceptions, "169.254.") &&
        !text_equal(exceptions, "*"))
        diagnostics_add(recipe->diagnostics, SEVERITY_WARNING, "nodeadm", (Origin){0},
                        "add " IMDS_ADDRESS " to NO_PROXY",
                        "nodeadm would ask HTTP_PROXY for the role's credentials, and fail before "
                        "it writes the files that scripts edit");
}

static bool is_complete(const ClusterConfig *cluster)
{
    return cluster->endpoint && cluster->certificate_authority && cluster->cidr;
}

/* nodeadm fails on an incomplete NodeConfig only after it has waited for EC2; on none, at once. */
static bool would_help(const Recipe *recipe, const Launch *launch, const Proxies *proxies)
{
    return is_complete(&recipe->config.cluster) || recipe->config.instance_id_node_name ||
           proxies->https || (launch->may_add_cluster && !launch->script_sets_proxy);
}

cJSON *node_config_split_off(const Recipe *recipe, const Launch *launch, cJSON *gpu_node)
{
    cJSON *spec = json_member(gpu_node, "spec");
    AUTO_PROXIES Proxies proxies = {0};
    proxies_fill(&proxies, json_at(spec, DEFAULT_VARIABLES));
    proxies_fill(&proxies, json_at(recipe->node_config, DEFAULT_VARIABLES));
    bool is_wanted = recipe->node_config->child ||
                     (launch->on_stock_ami && would_help(recipe, launch, &proxies));
    if (launch->on_stock_ami && !recipe->config.instance_id_node_name &&
        (is_wanted || launch->may_add_cluster))
        warn_of_the_route(recipe, launch, &proxies);
    if (launch->on_stock_ami && !launch->may_add_cluster && !is_complete(&recipe->config.cluster))
        recipe_warning(recipe, "cluster.name", "nodeadm",
                       "give cluster.apiServerEndpoint, certificateAuthority and cidr",
                       "nodeadm will fail for lack of the cluster's details: the node joins, but "
                       "scripts find none of nodeadm's files, and uninstall has no way back");
    if (!is_wanted)
        return NULL;

    cJSON *node_config = cJSON_CreateObject();
    json_set_string(node_config, "apiVersion", NODE_CONFIG_VERSION);
    json_set_string(node_config, "kind", "NodeConfig");
    if (json_member(spec, "kubelet"))
        rewrite_kubelet(json_member(spec, "kubelet"));
    move_section(recipe, "", spec, json_ensure_object(node_config, "spec"));
    if (launch->on_stock_ami)
        warn_of_printed_secrets(recipe, json_member(node_config, "spec"));
    return node_config;
}
