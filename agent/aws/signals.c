#include "aws/signals.h"

#include "aws/client.h"
#include "base/codec.h"
#include "base/process.h"

#define AUTO_SCALING_VERSION "2011-01-01"

/* parameters are names and values in turn, up to a NULL. */
static int query(AwsCall call, const char *version, const char *const parameters[], AwsReply *ret,
                 Error *err)
{
    AUTO_BUFFER Buffer body = {0};
    buffer_printf(&body, "Action=%s&Version=%s", call.action, version);
    for (; *parameters; parameters += 2) {
        AUTO_FREE char *value = url_encode(parameters[1], NULL);
        buffer_printf(&body, "&%s=%s", parameters[0], value);
    }
    call.headers = ARGV("content-type:application/x-www-form-urlencoded");
    call.body = body.data;
    return aws_call(&call, ret, err);
}

/* Both services have this one code for a signal that nothing waits for, whatever the reason. */
static int send_signal(AwsCall call, const char *version, const char *const parameters[],
                       Error *err)
{
    AUTO_AWS_REPLY AwsReply reply = {0};
    if (query(call, version, parameters, &reply, err) == 0)
        return 0;
    if (text_equal(reply.error_name, "ValidationError"))
        err->code = -EALREADY;
    return error_code(err);
}

int cloudformation_signal(const ReportConfig *report, const Facts *facts, bool success,
                          int64_t deadline_ms, Error *err)
{
    AwsCall call = {"cloudformation", "SignalResource", facts->region, .deadline_ms = deadline_ms};
    return send_signal(call, "2010-05-15",
                       ARGV("StackName", report->stack, "LogicalResourceId", report->resource,
                            "UniqueId", facts->instance_id, "Status",
                            success ? "SUCCESS" : "FAILURE"),
                       err);
}

static int find_group(const Facts *facts, int64_t deadline_ms, char **ret, Error *err)
{
    AUTO_AWS_REPLY AwsReply reply = {0};
    AwsCall call = {"autoscaling", "DescribeAutoScalingInstances", facts->region,
                    .deadline_ms = deadline_ms};
    if (query(call, AUTO_SCALING_VERSION, ARGV("InstanceIds.member.1", facts->instance_id), &reply,
              err) < 0)
        return error_code(err);
    *ret = xstrdup(json_string(reply.document, "DescribeAutoScalingInstancesResult."
                                               "AutoScalingInstances.member.AutoScalingGroupName"));
    if (*ret)
        return 0;
    (void)error_set(err, -ENOENT, "this instance is in no Auto Scaling group");
    return error_fix(err, "remove report.lifecycleHook");
}

int lifecycle_action_complete(const ReportConfig *report, const Facts *facts, bool success,
                              int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *group = xstrdup(report->hook_group);
    AwsCall call = {"autoscaling", "CompleteLifecycleAction", facts->region,
                    .passing_error = "ResourceContention", .deadline_ms = deadline_ms};
    if (!group && find_group(facts, deadline_ms, &group, err) < 0)
        return error_code(err);
    return send_signal(call, AUTO_SCALING_VERSION,
                       ARGV("AutoScalingGroupName", group, "LifecycleHookName", report->hook_name,
                            "InstanceId", facts->instance_id, "LifecycleActionResult",
                            success ? "CONTINUE" : "ABANDON"),
                       err);
}
