#include "aws/ecr.h"

#include "aws/client.h"
#include "aws/partition.h"
#include "base/codec.h"

#define ACCOUNT_DIGITS 12
#define PUBLIC_REGION "us-east-1"

/* The region in ACCOUNT.dkr.ecr[-fips].REGION.SUFFIX or its dual-stack form, or NULL. */
static char *region_of(const char *host)
{
    static const char *const services[] = {".dkr.ecr.", ".dkr.ecr-fips.", ".dkr-ecr.",
                                           ".dkr-ecr-fips."};
    static const char *const dual_stack_suffixes[] = {"on.aws", "on.amazonwebservices.com.cn"};
    AUTO_FREE char *name = xstrndup(host, strcspn(host, ":"));
    const char *rest = NULL;

    if (strspn(name, "0123456789") != ACCOUNT_DIGITS)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(services) && !rest; i++)
        rest = text_after(name + ACCOUNT_DIGITS, services[i]);
    const char *dot = rest ? strchr(rest, '.') : NULL;
    if (!dot)
        return NULL;

    /* The suffix must be AWS's: whoever holds the host is handed the login. */
    bool is_aws = partition_has_suffix(dot + 1);
    for (size_t i = 0; i < ARRAY_SIZE(dual_stack_suffixes); i++)
        is_aws |= text_equal(dot + 1, dual_stack_suffixes[i]);
    AUTO_FREE char *region = xstrndup(rest, (size_t)(dot - rest));
    return is_aws && region_is_valid(region) ? TAKE(region) : NULL;
}

bool ecr_is_private_registry(const char *host)
{
    AUTO_FREE char *region = region_of(host);
    return region != NULL;
}

bool ecr_is_public_registry(const char *host)
{
    return text_equal(host, "public.ecr.aws") || text_equal(host, "ecr-public.aws.com");
}

static int read_login(const AwsCall *call, const cJSON *data, EcrLogin *ret, Error *err)
{
    if (cJSON_IsArray(data))
        data = data->child;

    const char *token = json_string(data, "authorizationToken");
    AUTO_BUFFER Buffer pair = {0};
    const char *colon =
        token && base64_decode(token, strlen(token), &pair) ? strchr(pair.data, ':') : NULL;
    if (!colon)
        return aws_missing_field(call, "valid authorizationToken", err);
    *ret = (EcrLogin){
        .username = xstrndup(pair.data, (size_t)(colon - pair.data)),
        .password = xstrdup(colon + 1),
        .expires = json_int(data, "expiresAt", 0),
    };
    return 0;
}

int ecr_login(const char *host, int64_t deadline_ms, EcrLogin *ret, Error *err)
{
    bool is_public = ecr_is_public_registry(host);
    AUTO_FREE char *region = is_public ? xstrdup(PUBLIC_REGION) : region_of(host);
    if (!region) {
        (void)error_set(err, -EINVAL, "%s is not an ECR registry", host);
        return error_fix(err, "ask only for images in ACCOUNT.dkr.ecr.REGION.amazonaws.com");
    }

    AUTO_FREE char *target =
        xasprintf("x-amz-target:%s.GetAuthorizationToken",
                  is_public ? "SpencerFrontendService" : "AmazonEC2ContainerRegistry_V20150921");
    AwsCall call = {
        .service = is_public ? "ecr-public" : "ecr",
        .action = "GetAuthorizationToken",
        .region = region,
        .headers = (const char *const[]){"content-type:application/x-amz-json-1.1", target, NULL},
        .body = "{}",
        .deadline_ms = deadline_ms,
    };
    AUTO_AWS_REPLY AwsReply reply = {0};
    if (aws_call(&call, &reply, err) < 0)
        return error_code(err);
    return read_login(&call, json_member(reply.document, "authorizationData"), ret, err);
}

void ecr_login_clear(EcrLogin *login)
{
    free(login->username);
    free(login->password);
    *login = (EcrLogin){0};
}
