#include "aws/ec2.h"

#include "aws/client.h"
#include "base/codec.h"
#include "base/retry.h"

static const char *const form_headers[] = {"content-type:application/x-www-form-urlencoded", NULL};

static char *form_of(const char *action, const char *parameter, const char *value)
{
    AUTO_FREE char *encoded = url_encode(value, NULL);
    return xasprintf("Action=%s&Version=2016-11-15&%s.1=%s", action, parameter, encoded);
}

static int count_efas(const cJSON *instance)
{
    const cJSON *interfaces = json_member(instance, "networkInterfaceSet"), *interface = NULL;
    int count = 0;
    cJSON_ArrayForEach (interface, interfaces) {
        const char *type = json_string(interface, "interfaceType");
        count += text_equal(type, "efa") || text_equal(type, "efa-only");
    }
    return count;
}

int ec2_describe_instance(const char *instance_id, const char *region, int64_t deadline_ms,
                          char **ret_name, int *ret_efa_count, Error *err)
{
    /* EC2 is eventually consistent: at first the instance may be unknown, or have no name. */
    AwsCall call = {.service = "ec2",
                    .action = "DescribeInstances",
                    .region = region,
                    .headers = form_headers,
                    .passing_error = "InvalidInstanceID.NotFound",
                    .deadline_ms = deadline_ms};
    Retry retry = {.deadline_ms = deadline_ms, .first_pause_ms = 250};
    AUTO_AWS_REPLY AwsReply reply = {0};
    AUTO_FREE char *form = form_of(call.action, "InstanceId", instance_id);
    call.body = form;

    do {
        if (aws_look_up(&call, &reply, err) < 0)
            return error_code(err);
        const cJSON *instance = json_at(reply.document, "reservationSet.item.instancesSet.item");
        const char *name = json_string(instance, "privateDnsName");
        if (!text_is_empty(name)) {
            aws_keep(&call, &reply);
            *ret_name = xstrdup(name);
            *ret_efa_count = count_efas(instance);
            return 0;
        }
    } while (retry_wait(&retry));

    (void)error_set(err, -ENOENT, "EC2 gives %s no private DNS name", instance_id);
    return error_fix(err,
                     "turn on the VPC's DNS host names, or set featureGates.InstanceIdNodeName");
}

/* 0 if it is no sensible count. */
static int count_at(const cJSON *element, const char *path)
{
    int64_t count;
    return text_to_int(json_string(element, path), &count) && count > 0 && count <= UINT16_MAX
               ? (int)count
               : 0;
}

int ec2_network_limits(const char *instance_type, const char *region, int64_t deadline_ms,
                       int *ret_interfaces, int *ret_addresses_per_interface, Error *err)
{
    AwsCall call = {.service = "ec2",
                    .action = "DescribeInstanceTypes",
                    .region = region,
                    .headers = form_headers,
                    .deadline_ms = deadline_ms};
    AUTO_AWS_REPLY AwsReply reply = {0};
    AUTO_FREE char *form = form_of(call.action, "InstanceType", instance_type);
    call.body = form;

    if (aws_look_up(&call, &reply, err) < 0)
        return error_code(err);

    const cJSON *network = json_at(reply.document, "instanceTypeSet.item.networkInfo");
    const cJSON *cards = json_member(network, "networkCards"), *card;
    int interfaces = count_at(network, "maximumNetworkInterfaces");
    int addresses = count_at(network, "ipv4AddressesPerInterface");
    cJSON_ArrayForEach (card, cards) {
        if (count_at(card, "networkCardIndex") == count_at(network, "defaultNetworkCardIndex"))
            interfaces = count_at(card, "maximumNetworkInterfaces");
    }
    if (interfaces == 0 || addresses == 0)
        return aws_missing_field(&call, "network limits", err);
    aws_keep(&call, &reply);
    *ret_interfaces = interfaces;
    *ret_addresses_per_interface = addresses;
    return 0;
}
