#include "aws/eks.h"

#include "aws/client.h"
#include "base/clock.h"
#include "base/codec.h"
#include "base/retry.h"

static int fill(char **slot, const AwsCall *call, const cJSON *cluster, const char *field,
                Error *err)
{
    if (!*slot)
        *slot = xstrdup(json_string(cluster, field));
    return text_is_empty(*slot) ? aws_missing_field(call, field, err) : 0;
}

static int read_cluster(const AwsCall *call, const AwsReply *reply, ClusterFacts *ret, Error *err)
{
    const cJSON *cluster = json_member(reply->document, "cluster");
    const char *cidr_field =
        text_equal(json_string(cluster, "kubernetesNetworkConfig.ipFamily"), "ipv6")
            ? "kubernetesNetworkConfig.serviceIpv6Cidr"
            : "kubernetesNetworkConfig.serviceIpv4Cidr";

    if (cJSON_GetArraySize(json_at(cluster, "outpostConfig.outpostArns")) > 0)
        ret->outpost = true;
    if (fill(&ret->endpoint, call, cluster, "endpoint", err) < 0 ||
        fill(&ret->certificate_authority, call, cluster, "certificateAuthority.data", err) < 0 ||
        fill(&ret->cidr, call, cluster, cidr_field, err) < 0 ||
        (ret->outpost && fill(&ret->id, call, cluster, "id", err) < 0))
        return error_code(err);
    aws_keep(call, reply);
    return 0;
}

int eks_describe_cluster(const char *name, const char *region, int64_t deadline_ms,
                         ClusterFacts *ret, Error *err)
{
    AUTO_FREE char *encoded = url_encode(name, NULL);
    AUTO_FREE char *path = xasprintf("/clusters/%s", encoded);
    AwsCall call = {.service = "eks",
                    .action = "DescribeCluster",
                    .region = region,
                    .path = path,
                    .deadline_ms = deadline_ms};
    Retry retry = {.deadline_ms = deadline_ms, .first_pause_ms = SECOND_MS};
    AUTO_AWS_REPLY AwsReply reply = {0};
    const char *status;

    do {
        if (aws_look_up(&call, &reply, err) < 0) {
            if (err->code == -ENOENT)
                return error_fix(err, "set cluster.name to a cluster in this account and in %s",
                                 region);
            return error_fix(err, "%s, or give the cluster's endpoint, CA and CIDR in the userData",
                             error_remedy(err));
        }
        status = json_string(reply.document, "cluster.status");
        if (!status)
            return aws_missing_field(&call, "status", err);
        if (text_equal(status, "ACTIVE") || text_equal(status, "UPDATING"))
            return read_cluster(&call, &reply, ret, err);
    } while ((text_equal(status, "CREATING") || text_equal(status, "PENDING")) &&
             retry_wait(&retry));

    (void)error_set(err, -EBUSY, "the cluster %s is %s", name, status);
    return error_fix(err, "launch nodes once it is ACTIVE");
}
