#include "diagnose/join.h"

#include <strings.h>
#include <sys/statvfs.h>

#include "aws/eks.h"
#include "base/clock.h"
#include "base/spelling.h"
#include "image/containerd/cri.h"
#include "kube/client.h"
#include "node/kubelet.h"
#include "state/timeline.h"

#define DESCRIBE_TIMEOUT_MS (5 * SECOND_MS)
#define CRI_TIMEOUT_MS (2 * SECOND_MS)
#define DESCRIBE_PAUSE_MS MINUTE_MS
/* The kubelet's own thresholds, below which it reports disk pressure and evicts. */
#define FREE_BYTES_PERCENT 10
#define FREE_INODES_PERCENT 5

#define found(diagnostics, code, ...)                                                              \
    diagnostics_add(diagnostics, SEVERITY_ERROR, code, (Origin){0}, __VA_ARGS__)

void join_check_disks(Diagnostics *diagnostics)
{
    static const char *const folders[] = {"/var/lib/kubelet", "/var/lib/containerd"};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        struct statvfs disk;
        if (statvfs(folders[i], &disk) < 0 ||
            (disk.f_bavail * 100 >= disk.f_blocks * FREE_BYTES_PERCENT &&
             disk.f_favail * 100 >= disk.f_files * FREE_INODES_PERCENT))
            continue;
        found(diagnostics, "disk-full", "give the node a larger volume, or pull fewer images",
              "the disk under %s is full: %llu MB and %llu inodes are free", folders[i],
              (unsigned long long)disk.f_bavail * disk.f_frsize / 1000000,
              (unsigned long long)disk.f_favail);
    }
}

/* `init` looks for a cause every few seconds, too often to repeat a call that has failed. */
static int describe_sparingly(const char *name, const char *region, ClusterFacts *ret)
{
    static _Thread_local int64_t next_call_ms;
    Error err = {0};
    if (clock_now_ms() < next_call_ms)
        return -EAGAIN;
    int r = eks_describe_cluster(name, region, clock_now_ms() + DESCRIBE_TIMEOUT_MS, ret, &err);
    if (r < 0 && r != -ENOENT)
        next_call_ms = clock_now_ms() + DESCRIBE_PAUSE_MS;
    return r;
}

/* A token is signed for one cluster's name, so the wrong name also ends in a 401. */
static void explain_401(const KubeTarget *target, const Config *config, const Error *refusal,
                        Diagnostics *diagnostics)
{
    AUTO_FACTS Facts described = {0};
    int r = describe_sparingly(config->cluster.name, target->region, &described.cluster);
    const char *fix = "set cluster.name to the cluster that the endpoint belongs to";
    if (r == -ENOENT)
        found(diagnostics, "wrong-cluster-name", fix,
              "the API server refuses the node's token, and EKS has no cluster %s in %s",
              config->cluster.name, target->region);
    else if (r == 0 &&
             !text_equal(described.cluster.certificate_authority, target->certificate_authority))
        found(diagnostics, "wrong-cluster-name", fix,
              "the API server refuses the node's token, and the cluster %s is another one, at %s",
              config->cluster.name, described.cluster.endpoint);
    else
        found(diagnostics, "no-access-entry", refusal->fix,
              "the cluster does not know the node's IAM role: %s", refusal->message);
}

/* Returns false if the API server takes the node for who it is. */
static bool explain_identity(KubeClient *client, const KubeTarget *target, Diagnostics *diagnostics)
{
    AUTO_JSON cJSON *user = NULL;
    AUTO_LIST StringList groups = {0};
    Error err = {0};
    if (kube_who_am_i(client, &user, &err) < 0 || !json_string(user, "username"))
        return false;
    const char *name = text_after(json_string(user, "username"), "system:node:");
    json_strings(user, "groups", &groups);
    if (!name || !list_contains(&groups, "system:nodes"))
        found(diagnostics, "not-a-node",
              "give the role an access entry of type EC2_LINUX, or map it in aws-auth to "
              "system:node:{{EC2PrivateDNSName}} in the group system:nodes",
              "the cluster maps the node's IAM role to the user %s, who is no node (403)",
              json_string(user, "username"));
    else if (strcasecmp(name, target->node_name) != 0)
        found(diagnostics, "node-name-mismatch",
              "an access entry of type EC2 goes with featureGates.InstanceIdNodeName, and one of "
              "type EC2_LINUX without; leave out --hostname-override",
              "the node calls itself %s, but the cluster knows it as %s", target->node_name, name);
    else
        return false;
    return true;
}

/* The kubelet gives one reason for every cause, so containerd is asked for this one. */
static bool network_is_missing(void)
{
    int64_t deadline_ms = clock_now_ms() + CRI_TIMEOUT_MS;
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_GRPC GrpcClient *client = NULL;
    Error ignored = {0};
    containerd_settings_read(&settings);
    return grpc_connect(settings.socket_path, 0, &client, &ignored) == 0 &&
           cri_network_is_ready(client, deadline_ms, &ignored) == 0;
}

static void check_node(const cJSON *node, Diagnostics *diagnostics)
{
    const cJSON *conditions = json_at(node, "status.conditions");
    const cJSON *condition = NULL;
    cJSON_ArrayForEach (condition, conditions) {
        const char *message = json_string(condition, "message");
        if (!text_equal(json_string(condition, "type"), "Ready") || !message ||
            text_equal(json_string(condition, "status"), "True"))
            continue;
        if (network_is_missing())
            found(diagnostics, "cni-not-ready",
                  "check that the CNI's pod runs on this node: it must tolerate the node's taints, "
                  "and the VPC CNI needs its IAM policy",
                  "the Node has joined, but its CNI is not ready: %s", message);
        else
            found(diagnostics, "node-not-ready", "see 'journalctl -u kubelet'",
                  "the Node has joined, but is not Ready: %s", message);
    }
}

static const char *code_of(int error)
{
    switch (error) {
    case -EHOSTUNREACH:
        return "dns";
    case -ECONNREFUSED:
    case -ETIMEDOUT:
        return "no-route";
    case -EKEYREJECTED:
        return "wrong-ca";
    default:
        return "api-server";
    }
}

static bool has_registered_in_this_boot(void)
{
    Timeline timeline;
    Error ignored = {0};
    return timeline_read(&timeline, &ignored) == 0 &&
           step_passed(timeline_step(&timeline, "kubelet"));
}

static void check_cluster(const Config *config, const Facts *facts, Diagnostics *diagnostics)
{
    const KubeTarget target = kube_target(config, facts);
    AUTO(kube_client_free) KubeClient *client = kube_client_new(&target);
    AUTO_JSON cJSON *node = NULL;
    Error err = {0};
    int r = kube_get_node(client, &node, &err);
    if (r == 0)
        check_node(node, diagnostics);
    else if (r == -EACCES)
        explain_401(&target, config, &err, diagnostics);
    else if ((r == -EPERM || r == -ENOENT) && explain_identity(client, &target, diagnostics))
        return;
    else if (r == -ENOENT && has_registered_in_this_boot())
        found(diagnostics, "node-deleted",
              "run 'systemctl restart kubelet', or terminate the instance",
              "the Node has been deleted, and a kubelet registers only as it starts");
    else if (r == -ENOENT)
        found(
            diagnostics, "not-registered",
            "see 'journalctl -u kubelet'; if the Node was deleted, run 'systemctl restart kubelet'",
            "the API server accepts the node, but the kubelet has not registered it");
    else
        found(diagnostics, code_of(r), error_remedy(&err), "%s", err.message);
}

void join_diagnose(const Config *config, const Facts *facts, Diagnostics *diagnostics)
{
    Error err = {0};
    join_check_disks(diagnostics);
    if (kubelet_check_running(&err) == -ESRCH)
        found(diagnostics, "kubelet-exited", error_remedy(&err), "%s", err.message);
    check_cluster(config, facts, diagnostics);
}

bool join_cause_may_pass(const char *code)
{
    return !spelling_is_listed(
        "kubelet-exited wrong-ca wrong-cluster-name not-a-node node-name-mismatch", code);
}
