/* The steps that ask AWS what the document leaves out. */

#include "aws/ec2.h"
#include "aws/eks.h"
#include "aws/imds.h"
#include "base/clock.h"
#include "base/log.h"
#include "boot/steps.h"
#include "catalog/efa_cards.h"
#include "catalog/eni_limits.h"
#include "state/records.h"
#include "state/warnings.h"
#include "types/paths.h"
#include "types/service_range.h"

/* How long AWS is given where an earlier boot's answer, or a default, can stand in. */
#define FALLBACK_TIMEOUT_MS (10 * SECOND_MS)
#define EFA_COUNT_TIMEOUT_MS (3 * SECOND_MS)

static int describe_cluster(Boot *boot, int64_t deadline_ms, Error *err)
{
    const char *name = boot->config.cluster.name;
    ClusterFacts *cluster = &boot->facts.cluster;
    AUTO_JSON cJSON *saved = state_load(STATE_CLUSTER, boot->facts.instance_id);
    bool has_saved = text_equal(json_string(saved, "name"), name);
    if (has_saved)
        deadline_ms = clock_within(FALLBACK_TIMEOUT_MS, deadline_ms);
    if (eks_describe_cluster(name, boot->facts.region, deadline_ms, cluster, err) < 0) {
        if (!has_saved)
            return error_code(err);
        log_warning("%s; going on with what an earlier boot found", err->message);
        text_default(&cluster->endpoint, json_string(saved, "endpoint"));
        text_default(&cluster->certificate_authority, json_string(saved, "certificateAuthority"));
        text_default(&cluster->cidr, json_string(saved, "cidr"));
        text_default(&cluster->id, json_string(saved, "id"));
        cluster->outpost |= json_bool(saved, "outpost", false);
        return 0;
    }
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    json_set_string(record, "name", name);
    json_set_string(record, "endpoint", cluster->endpoint);
    json_set_string(record, "certificateAuthority", cluster->certificate_authority);
    json_set_string(record, "cidr", cluster->cidr);
    json_set_string(record, "id", cluster->id);
    cJSON_AddBoolToObject(record, "outpost", cluster->outpost);
    return state_save(STATE_CLUSTER, boot->facts.instance_id, record, err);
}

static int read_interface(const char *item, int64_t deadline_ms, StringList *ret, Error *err)
{
    AUTO_FREE char *mac = NULL;
    AUTO_FREE char *text = NULL;
    if (imds_get_text("mac", deadline_ms, &mac, err) < 0)
        return error_code(err);
    AUTO_FREE char *path = xasprintf("network/interfaces/macs/%s/%s", mac, item);
    int r = imds_get_text(path, deadline_ms, &text, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    list_split(ret, text, "\r\n");
    return 0;
}

/* As bootstrap.sh does: EKS gives a cluster the range that its VPC does not overlap. */
static int guess_service_range(ClusterFacts *cluster, int64_t deadline_ms, Error *err)
{
    AUTO_LIST StringList blocks = {0};
    if (read_interface("vpc-ipv4-cidr-blocks", deadline_ms, &blocks, err) < 0)
        return error_code(err);
    bool overlaps = false;
    for (size_t i = 0; i < blocks.count; i++)
        overlaps |= text_after(blocks.items[i], "10.") != NULL;
    cluster->cidr = xstrdup(overlaps ? "172.20.0.0/16" : "10.100.0.0/16");
    return 0;
}

static int read_node_address(Facts *facts, bool ipv6, int64_t deadline_ms, Error *err)
{
    if (!ipv6)
        return imds_get_text("local-ipv4", deadline_ms, &facts->node_ip, err);
    AUTO_LIST StringList addresses = {0};
    if (read_interface("ipv6s", deadline_ms, &addresses, err) < 0)
        return error_code(err);
    if (addresses.count == 0) {
        (void)error_set(err, -EADDRNOTAVAIL,
                        "the cluster uses IPv6, and this instance has no such address");
        return error_fix(err, "launch it in a subnet that assigns IPv6 addresses");
    }
    facts->node_ip = xstrdup(addresses.items[0]);
    return 0;
}

int step_cluster(Boot *boot, int64_t deadline_ms, Error *err)
{
    const Config *config = &boot->config;
    ClusterFacts *cluster = &boot->facts.cluster;
    cluster_facts_from_config(cluster, &config->cluster);

    const cJSON *servers = json_member(config->kubelet.config, "clusterDNS");
    const char *server = cJSON_GetStringValue(cJSON_GetArrayItem(servers, 0));
    bool can_guess = config->bootstrap_script.enabled && !config->bootstrap_script.ipv6;
    if ((!cluster->endpoint || !cluster->certificate_authority ||
         (cluster->outpost && !cluster->id) || (!cluster->cidr && !server && !can_guess)) &&
        describe_cluster(boot, deadline_ms, err) < 0)
        return error_code(err);
    if (!cluster->cidr && !server && guess_service_range(cluster, deadline_ms, err) < 0)
        return error_code(err);

    bool ipv6 = cluster->cidr ? strchr(cluster->cidr, ':') != NULL
                              : config->bootstrap_script.ipv6 || (server && strchr(server, ':'));
    if (read_node_address(&boot->facts, ipv6, deadline_ms, err) < 0)
        return error_code(err);
    if (service_range_holds(config->cluster.cidr, boot->facts.node_ip))
        warning_publish("CidrIsVpcRange", VPC_RANGE_MESSAGE "; " VPC_RANGE_FIX,
                        config->cluster.cidr, boot->facts.node_ip);
    return 0;
}

static char *name_from_nodeadm(const char *instance_id)
{
    AUTO_JSON cJSON *cache = NULL;
    Error ignored = {0};
    (void)json_read_file(NODEADM_CACHE_PATH, &cache, &ignored);
    const char *name = json_string(cache, "status.instance.privateDnsName");
    bool is_ours = text_equal(json_string(cache, "status.instance.id"), instance_id);
    return is_ours && !text_is_empty(name) ? xstrdup(name) : NULL;
}

/* nodeadm has reached EC2, but kept only the name. */
static void count_efas(Facts *facts, int64_t deadline_ms)
{
    AUTO_FREE char *name = NULL;
    Error err = {0};
    if (efa_cards_find(facts->instance_type).count > 0 &&
        ec2_describe_instance(facts->instance_id, facts->region,
                              clock_within(EFA_COUNT_TIMEOUT_MS, deadline_ms), &name,
                              &facts->efa_count, &err) < 0)
        log_warning("%s; only the EFAs on the PCI bus are checked", err.message);
}

static int look_up_name(Facts *facts, int64_t deadline_ms, Error *err)
{
    AUTO_JSON cJSON *saved = state_load(STATE_IDENTITY, facts->instance_id);
    const char *earlier = json_string(saved, "nodeName");
    if (earlier)
        deadline_ms = clock_within(FALLBACK_TIMEOUT_MS, deadline_ms);
    facts->node_name = name_from_nodeadm(facts->instance_id);
    if (facts->node_name) {
        count_efas(facts, deadline_ms);
    } else if (ec2_describe_instance(facts->instance_id, facts->region, deadline_ms,
                                     &facts->node_name, &facts->efa_count, err) < 0) {
        if (!earlier)
            return error_code(err);
        log_warning("%s; going on with what an earlier boot found", err->message);
        facts->node_name = xstrdup(earlier);
    }
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    json_set_string(record, "nodeName", facts->node_name);
    return state_save(STATE_IDENTITY, facts->instance_id, record, err);
}

static void find_network_limits(Facts *facts, int64_t deadline_ms)
{
    EniLimits limits = {0};
    Error err = {0};
    if (!eni_limits_find(facts->instance_type, &limits) &&
        ec2_network_limits(facts->instance_type, facts->region,
                           clock_within(3 * FALLBACK_TIMEOUT_MS, deadline_ms), &limits.interfaces,
                           &limits.addresses_per_interface, &err) < 0)
        log_warning("%s; maxPods defaults to %d", err.message, KUBELET_DEFAULT_MAX_PODS);
    facts->network_interfaces = limits.interfaces;
    facts->addresses_per_interface = limits.addresses_per_interface;
}

/* As the kubelet reads that flag. NULL if it is absent or blank. */
static char *name_from_flag(const Config *config)
{
    const char *given = config_kubelet_flag(config, "hostname-override");
    AUTO_FREE char *name = text_lower(text_trim(xstrdup(given ? given : "")));
    return *name ? TAKE(name) : NULL;
}

int step_identity(Boot *boot, int64_t deadline_ms, Error *err)
{
    Facts *facts = &boot->facts;
    find_network_limits(facts, deadline_ms);
    facts->node_name = name_from_flag(&boot->config);
    text_default(&facts->node_name, boot->config.instance_id_node_name ? facts->instance_id : NULL);
    return facts->node_name || look_up_name(facts, deadline_ms, err) >= 0 ? 0 : error_code(err);
}
