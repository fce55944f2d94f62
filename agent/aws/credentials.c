#include "aws/credentials.h"

#include "aws/imds.h"
#include "base/clock.h"
#include "base/retry.h"

#define ROLES_PATH "iam/security-credentials/"
/* A role's keys reach the metadata service a little after the launch. */
#define ROLE_PATIENCE_MS MINUTE_MS

static bool fill(Credentials *ret, const char *key_id, const char *secret, const char *token)
{
    if (text_is_empty(key_id) || text_is_empty(secret))
        return false;
    *ret = (Credentials){
        .key_id = xstrdup(key_id),
        .secret = xstrdup(secret),
        .session_token = text_is_empty(token) ? NULL : xstrdup(token),
    };
    return true;
}

static int from_role(int64_t deadline_ms, Credentials *ret, Error *err)
{
    AUTO_FREE char *role = NULL;
    AUTO_JSON cJSON *keys = NULL;

    if (imds_get_text(ROLES_PATH, deadline_ms, &role, err) < 0)
        return error_code(err);
    AUTO_FREE char *path =
        xasprintf("meta-data/" ROLES_PATH "%.*s", (int)strcspn(role, "\r\n"), role);
    if (imds_get_json(path, deadline_ms, &keys, err) < 0)
        return error_code(err);

    if (!fill(ret, json_string(keys, "AccessKeyId"), json_string(keys, "SecretAccessKey"),
              json_string(keys, "Token"))) {
        const char *code = json_string(keys, "Code");
        return error_set(err, -ENOENT, "EC2 has no keys for the role %s (%s)", role,
                         code ? code : "no reason given");
    }
    (void)clock_parse_utc(json_string(keys, "Expiration"), &ret->expires);
    return 0;
}

int credentials_get(int64_t deadline_ms, Credentials *ret, Error *err)
{
    if (fill(ret, getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"),
             getenv("AWS_SESSION_TOKEN")))
        return 0;

    Retry retry = {.deadline_ms = deadline_ms,
                   .patience_ms = ROLE_PATIENCE_MS,
                   .longest_pause_ms = 2 * SECOND_MS};
    int r;
    do
        r = from_role(deadline_ms, ret, err);
    while (r == -ENOENT && retry_wait(&retry));

    if (r != -ENOENT)
        return r;
    (void)error_set(err, -EACCES, "the instance has no AWS credentials: %s", err->message);
    return error_fix(err, "launch it with an instance profile whose role trusts ec2.amazonaws.com");
}

void credentials_clear(Credentials *credentials)
{
    free(credentials->key_id);
    free(credentials->secret);
    free(credentials->session_token);
    *credentials = (Credentials){0};
}
