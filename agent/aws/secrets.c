#include "aws/secrets.h"

#include "aws/client.h"

int secret_read(const char *name, const char *region, int64_t deadline_ms, char **ret, Error *err)
{
    /* arn:PARTITION:SERVICE:REGION:... */
    AUTO_LIST StringList parts = {0};
    list_split(&parts, name, ":");
    bool is_arn = text_after(name, "arn:") && parts.count > 3;
    bool is_parameter = !is_arn || text_equal(parts.items[2], "ssm");

    AUTO_JSON cJSON *question = cJSON_CreateObject();
    json_set_string(question, is_parameter ? "Name" : "SecretId", name);
    if (is_parameter)
        cJSON_AddTrueToObject(question, "WithDecryption");
    AUTO_FREE char *body = json_compact(question);
    const char *target = is_parameter ? "x-amz-target:AmazonSSM.GetParameter"
                                      : "x-amz-target:secretsmanager.GetSecretValue";
    AwsCall call = {
        .service = is_parameter ? "ssm" : "secretsmanager",
        .action = strchr(target, '.') + 1,
        .region = is_arn ? parts.items[3] : region,
        .headers = (const char *const[]){"content-type:application/x-amz-json-1.1", target, NULL},
        .body = body,
        .deadline_ms = deadline_ms,
    };
    AUTO_AWS_REPLY AwsReply reply = {0};
    /* With a 200 the failure is the parser's, whose message could quote the answer. */
    if (aws_call(&call, &reply, err) < 0 && reply.http.status != 200)
        return error_code(err);
    *ret = xstrdup(json_string(reply.document, is_parameter ? "Parameter.Value" : "SecretString"));
    if (*ret)
        return 0;
    (void)error_set(err, -EACCES, "the secret has no text");
    return error_fix(err, "store the token as a string, not as a binary secret");
}
