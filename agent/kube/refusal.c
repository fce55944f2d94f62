#include "kube/refusal.h"

#include "format/json.h"
#include "net/http.h"

int kube_explain_unreachable(Error *err)
{
    if (err->code == -EKEYREJECTED) {
        (void)error_wrap(err, "the API server's certificate is not trusted");
        return error_fix(err, "give this cluster's own cluster.certificateAuthority and "
                              "apiServerEndpoint, or leave both out");
    }
    (void)error_wrap(err, "the API server cannot be reached");
    if (err->code == -EHOSTUNREACH || err->code == -EINVAL)
        return error_fix(err, "check cluster.apiServerEndpoint and the VPC's DNS settings");
    return error_fix(err, "let the node reach port 443 of the cluster's endpoint: check the "
                          "cluster's security group, its endpoint access and the subnet's routes");
}

static int code_of(long status)
{
    switch (status) {
    case 401:
        return -EACCES;
    case 403:
        return -EPERM;
    case 404:
        return -ENOENT;
    case 409:
        return -EEXIST;
    default:
        return http_status_is_transient(status) ? -EAGAIN : -EINVAL;
    }
}

int kube_explain_status(const char *cluster, const char *node_name, long status, const char *body,
                        Error *err)
{
    AUTO_JSON cJSON *reply = NULL;

    (void)json_parse(body, strlen(body), &reply, err);
    const char *reason = json_string(reply, "message");
    AUTO_FREE char *words = text_one_line(xstrndup(reason ? reason : body, 400));

    (void)error_set(err, code_of(status), "the API server answered %ld: %s", status, words);
    if (status == 401)
        return error_fix(err,
                         "give the node's IAM role an access entry of type EC2_LINUX in the "
                         "cluster %s, or map it in aws-auth, and check the cluster's name",
                         cluster);
    if (status == 403)
        return error_fix(err,
                         "map the node's IAM role to the user system:node:%s in the group "
                         "system:nodes; InstanceIdNodeName needs an access entry of type EC2",
                         node_name);
    return error_fix(err, "check the cluster's health and any admission webhook for Nodes");
}
