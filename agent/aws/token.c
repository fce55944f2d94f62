#include "aws/token.h"

#include "aws/aws_clock.h"
#include "aws/partition.h"
#include "aws/sigv4.h"
#include "base/codec.h"

/* EKS takes a token for 15 minutes, whatever lifetime its URL states. */
#define STATED_LIFETIME_SECONDS 60
#define RENEW_AFTER_SECONDS (14 * 60)

void eks_token_sign(const char *cluster, const char *region, const Credentials *credentials,
                    time_t now, EksToken *ret)
{
    /* It is EKS that calls this URL, and it takes only AWS's own host names. */
    AUTO_FREE char *endpoint = endpoint_public_url("sts", region);
    AUTO_FREE char *url = xasprintf("%s/?Action=GetCallerIdentity&Version=2011-06-15", endpoint);
    AUTO_FREE char *header = xasprintf("x-k8s-aws-id:%s", cluster);
    SignedRequest request = {
        .method = "GET",
        .url = url,
        .headers = (const char *const[]){header, NULL},
        .service = "sts",
        .region = region,
        .now = now,
    };
    AUTO_FREE char *presigned = sigv4_presign(&request, credentials, STATED_LIFETIME_SECONDS);
    AUTO_FREE char *encoded = base64url_encode(presigned, strlen(presigned));

    ret->text = xasprintf("k8s-aws-v1.%s", encoded);
    ret->expires = now + RENEW_AFTER_SECONDS;
    if (credentials->expires > now && credentials->expires < ret->expires)
        ret->expires = credentials->expires;
}

int eks_token_make(const char *cluster, const char *region, int64_t deadline_ms, EksToken *ret,
                   Error *err)
{
    AUTO_CREDENTIALS Credentials credentials = {0};

    if (credentials_get(deadline_ms, &credentials, err) < 0)
        return error_code(err);
    time_t now = aws_clock_now();
    eks_token_sign(cluster, region, &credentials, now, ret);
    /* Whoever keeps the token goes by the machine's clock. */
    ret->expires += time(NULL) - now;
    return 0;
}

void eks_token_clear(EksToken *token)
{
    free(token->text);
    *token = (EksToken){0};
}
