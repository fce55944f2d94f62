#include <arpa/inet.h>
#include <ctype.h>

#include "base/codec.h"
#include "config/validate.h"
#include "types/service_range.h"

#define PEM_START "-----BEGIN CERTIFICATE-----"

static bool is_made_of(const char *text, const char *punctuation)
{
    while (*text && (isalnum((unsigned char)*text) || strchr(punctuation, *text)))
        text++;
    return !*text;
}

static void check_name(Merge *merge, const char *path, const char *text)
{
    if (!is_made_of(text, "-_") || !isalnum((unsigned char)*text) || strlen(text) > 100)
        field_error(merge, path, "invalid-value",
                    "copy it from `aws eks describe-cluster`: letters, digits, '-' and '_'",
                    "%s cannot be '%.200s'", path, text);
}

static void check_endpoint(Merge *merge, const char *path, const char *text)
{
    const char *host = text_after(text, "https://");
    if (!host)
        host = text_after(text, "http://");
    if (!is_made_of(host ? host : text, "-._:/[]") || strstr(host ? host : text, "//") ||
        (host && !*host)) {
        field_error(merge, path, "invalid-value", "write the cluster's https:// address",
                    "%s cannot be '%.200s'", path, text);
    } else if (!host) {
        AUTO_FREE char *url = xasprintf("https://%s", text);
        json_set_string(merge_parent(merge, path), "apiServerEndpoint", url);
    }
}

static void check_authority(Merge *merge, const char *path, const char *text)
{
    const char *fix = "copy certificateAuthority.data from `aws eks describe-cluster`";
    AUTO_BUFFER Buffer packed = {0};
    AUTO_BUFFER Buffer pem = {0};
    for (const char *c = text; *c; c++) {
        if (!isspace((unsigned char)*c))
            buffer_add_char(&packed, *c);
    }
    if (text_after(text, PEM_START)) {
        buffer_printf(&pem, "%s\n", text);
    } else if (!base64_decode(packed.data, packed.size, &pem)) {
        field_error(merge, path, "invalid-value", fix, "%s is not base64", path);
        return;
    }
    if (!strstr(buffer_text(&pem), PEM_START))
        field_warning(merge, path, "invalid-value", fix,
                      "%s holds no certificate, so the kubelet cannot trust the cluster", path);
    AUTO_FREE char *encoded = base64_encode(pem.data, pem.size);
    json_set_string(merge_parent(merge, path), "certificateAuthority", encoded);
}

static void check_cidr(Merge *merge, const char *path, const char *text)
{
    AUTO_FREE char *address = xstrndup(text, strcspn(text, "/"));
    const char *slash = strchr(text, '/');
    bool ipv6 = strchr(address, ':');
    const Facts *facts = merge->options->facts;
    struct in6_addr bytes;
    int64_t length = 0;
    if (!slash || !text_to_int(slash + 1, &length) || length < 0 || length > (ipv6 ? 128 : 32) ||
        inet_pton(ipv6 ? AF_INET6 : AF_INET, address, &bytes) != 1)
        field_error(merge, path, "invalid-value",
                    "write the cluster's service range, such as 10.100.0.0/16",
                    "%s cannot be '%.200s'", path, text);
    else if (facts && service_range_holds(text, facts->node_ip))
        field_warning(merge, path, "vpc-range", VPC_RANGE_FIX, VPC_RANGE_MESSAGE, text,
                      facts->node_ip);
}

static bool has_placeholder(const char *text)
{
    return strpbrk(text, "${<%") || text_after(text, "__") || text_after(text, "@@");
}

static void take_given_name(Merge *merge, const ClusterRules *rules)
{
    const char *named = json_string(merge->spec, "cluster.name");
    if (!named || (rules->templated && has_placeholder(named))) {
        merge->document = (Origin){.source = "--cluster"};
        merge_set(merge, "cluster.name", NULL, cJSON_CreateString(rules->given_name));
    } else if (!text_equal(named, rules->given_name) && !has_placeholder(named)) {
        field_error(merge, "cluster.name", "conflict", "correct the name here, or in --cluster",
                    "this names the cluster '%.200s', but --cluster names '%.200s'", named,
                    rules->given_name);
    }
}

void validate_cluster(Merge *merge, const ClusterRules *rules)
{
    static const struct {
        const char *path;
        void (*check)(Merge *merge, const char *path, const char *text);
    } fields[] = {
        {"cluster.name", check_name},
        {"cluster.apiServerEndpoint", check_endpoint},
        {"cluster.certificateAuthority", check_authority},
        {"cluster.cidr", check_cidr},
        {"cluster.id", check_name},
    };
    if (rules->given_name)
        take_given_name(merge, rules);
    bool outpost = json_bool(merge->spec, "cluster.enableOutpost", false);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        const char *path = fields[i].path;
        AUTO_FREE char *text = xstrdup(json_string(merge->spec, path));
        const cJSON *empty = json_member(merge->empty_fields, path);
        if (text_equal(path, "cluster.id") && !outpost)
            continue;
        if (text && has_placeholder(text) && !rules->templated)
            field_error(merge, path, "placeholder", "render the template before you launch",
                        "%s holds a template placeholder: %.200s", path, text);
        else if (text && !has_placeholder(text))
            fields[i].check(merge, path, text);
        else if (!text && empty && !rules->optional && !rules->unread)
            diagnostics_add(merge->diagnostics, SEVERITY_ERROR, "empty-field",
                            origin_from_json(empty),
                            i == 0 ? "set the variable that should have filled it"
                                   : "set the variable that should have filled it, or leave the "
                                     "field out to have it looked up",
                            "%s is empty", path);
    }
    if ((rules->optional && !merge->options->needs_cluster_name) ||
        json_string(merge->spec, "cluster.name") || merge_was_refused(merge, "spec") ||
        merge_was_refused(merge, "cluster") || merge_was_refused(merge, "cluster.name") ||
        (!rules->optional && json_member(merge->empty_fields, "cluster.name")))
        return;
    Origin origin = merge_origin_of(merge, "cluster.name");
    diagnostics_add(
        merge->diagnostics, SEVERITY_ERROR, "missing-field", origin.source ? origin : rules->start,
        merge->options->read_scripts
            ? "set spec.cluster.name in a GpuNode or a NodeConfig; or, if a managed "
              "node group or another launcher adds the name, give --cluster NAME"
            : "set spec.cluster.name in a GpuNode or a NodeConfig, or call bootstrap.sh",
        "no part gives cluster.name");
}
