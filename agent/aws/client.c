#include "aws/client.h"

#include "aws/aws_clock.h"
#include "aws/partition.h"
#include "aws/sigv4.h"
#include "aws/xml.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/spelling.h"
#include "state/aws_answers.h"

#define ATTEMPT_TIMEOUT_MS (15 * SECOND_MS)
/* A download has the deadline of a whole install. */
#define DOWNLOAD_PATIENCE_MS (2 * MINUTE_MS)

/* Throttling often comes with status 400, so the code decides. By their beginnings. */
static const char *const passing_errors[] = {
    "Throttl",
    "RequestThrottled",
    "RequestTimeout",
    "RequestLimitExceeded",
    "LimitExceeded",
    "TooManyRequests",
    "EC2Throttled",
    "SlowDown",
    "PriorRequestNotComplete",
};

void aws_reply_clear(AwsReply *reply)
{
    http_response_clear(&reply->http);
    cJSON_Delete(TAKE(reply->document));
    free(TAKE(reply->error_name));
    reply->is_reused = false;
}

static const char *first_string(const cJSON *document, const char *const paths[])
{
    for (; *paths; paths++) {
        if (json_string(document, *paths))
            return json_string(document, *paths);
    }
    return "";
}

static char *error_name(const AwsReply *reply)
{
    const char *name = http_header(&reply->http, "x-amzn-ErrorType");

    if (!name)
        name = first_string(reply->document, (const char *const[]){"__type", "Errors.Error.Code",
                                                                   "Error.Code", "Code", NULL});
    AUTO_FREE char *qualified = xstrndup(name, strcspn(name, ":"));
    const char *hash = strchr(qualified, '#');
    return xstrdup(hash ? hash + 1 : qualified);
}

static int classify(const AwsCall *call, const char *name, long status)
{
    for (size_t i = 0; i < ARRAY_SIZE(passing_errors); i++) {
        if (text_after(name, passing_errors[i]))
            return -EAGAIN;
    }
    if (http_status_is_transient(status) || text_equal(name, call->passing_error))
        return -EAGAIN;
    if (status == 401 || status == 403 || text_after(name, "AccessDenied"))
        return -EACCES;
    return status == 404 || strstr(name, "NotFound") ? -ENOENT : -EIO;
}

/* A denial of the keys themselves, which no policy can mend. */
static bool is_about_keys(const char *name)
{
    return strstr(name, "Signature") || text_after(name, "ExpiredToken") ||
           spelling_is_listed("AuthFailure InvalidAccessKeyId InvalidClientTokenId InvalidToken "
                              "RequestExpired RequestInTheFuture RequestTimeTooSkewed "
                              "UnrecognizedClientException",
                              name);
}

static int refusal(const AwsCall *call, AwsReply *reply, const Credentials *credentials,
                   time_t signed_at, Error *err)
{
    const char *name = reply->error_name = error_name(reply);
    const char *message =
        first_string(reply->document, (const char *const[]){"message", "Message", "Error.Message",
                                                            "Errors.Error.Message", NULL});

    /* The message about a bad signature repeats the request, with its session token. */
    int code = error_set(err, classify(call, name, reply->http.status), "AWS answered %ld %s %s",
                         reply->http.status, name, is_about_keys(name) ? "" : message);
    text_trim(err->message);
    if (is_about_keys(name)) {
        /* EC2 says the second of expired keys. Only a role's, which have an end, are renewed. */
        bool expired = text_after(name, "ExpiredToken") || text_equal(name, "RequestExpired");
        aws_clock_correct(http_header(&reply->http, "Date"));
        /* Another step may have made the correction meanwhile. */
        if (aws_clock_has_jumped(signed_at) || (expired && credentials->expires))
            err->code = -EAGAIN;
        return error_fix(err, "check the node's clock and its AWS credentials");
    }
    if (code == -EACCES)
        return error_fix(err, "allow %s:%s in the node role's IAM policy", call->service,
                         call->action);
    if (code == -EAGAIN)
        return error_fix(err, "launch fewer nodes at once, or try again later");
    return error_fix(err, "check the name, and that it is in the region %s", call->region);
}

static int attempt(const AwsCall *call, const char *url, AwsReply *ret, Error *err)
{
    AUTO_CREDENTIALS Credentials credentials = {0};
    AUTO_LIST StringList headers = {0};
    const char *method = call->body ? "POST" : "GET";

    aws_reply_clear(ret);
    if (credentials_get(call->deadline_ms, &credentials, err) < 0)
        return error_code(err);
    time_t signed_at = aws_clock_now();
    sigv4_sign(&(SignedRequest){method, url, call->headers, call->body, call->service, call->region,
                                signed_at},
               &credentials, &headers);

    HttpRequest request = {
        .method = method,
        .url = url,
        .headers = (const char *const *)headers.items,
        .body = call->body,
        .ca_file = text_is_empty(getenv("AWS_CA_BUNDLE")) ? NULL : getenv("AWS_CA_BUNDLE"),
        .output = call->output,
        .deadline_ms =
            clock_within(call->output ? NO_DEADLINE : ATTEMPT_TIMEOUT_MS, call->deadline_ms),
    };
    int r = http_send(&request, &ret->http, err);
    if (r == -ETIMEDOUT || r == -ECONNREFUSED)
        return error_fix(err, "give the subnet a NAT gateway, or a VPC endpoint for %s",
                         call->service);
    if (r < 0 || (call->output && ret->http.status == 200))
        return r;

    const Buffer *body = &ret->http.body;
    bool is_xml = body->data[strspn(body->data, " \t\r\n")] == '<';
    r = (is_xml ? xml_parse : json_parse)(body->data, body->size, &ret->document, err);
    if (ret->http.status != 200)
        return refusal(call, ret, &credentials, signed_at, err);
    return r < 0 ? error_fix(err, "check that no proxy answers in place of AWS") : 0;
}

static char *url_of(const AwsCall *call)
{
    AUTO_FREE char *endpoint = endpoint_url(call->service, call->region);
    return call->url ? xstrdup(call->url)
                     : xasprintf("%s%s", endpoint, call->path ? call->path : "/");
}

int aws_call(const AwsCall *call, AwsReply *ret, Error *err)
{
    AUTO_FREE char *url = url_of(call);
    Retry retry = {.deadline_ms = call->deadline_ms,
                   .patience_ms = call->output ? DOWNLOAD_PATIENCE_MS : 0,
                   .first_pause_ms = 250};
    int64_t max_attempts;

    if (text_to_int(getenv("AWS_MAX_ATTEMPTS"), &max_attempts) && max_attempts > 0)
        retry.max_attempts = max_attempts < INT32_MAX ? (int)max_attempts : 0;

    for (;;) {
        int r = attempt(call, url, ret, err);
        if (r == 0)
            return 0;
        (void)error_wrap(err, "%s:%s", call->service, call->action);
        retry.asked_pause_ms = http_retry_after_ms(http_header(&ret->http, "Retry-After"));
        int64_t pause_ms =
            r == -EAGAIN || http_error_is_transient(r) ? retry_next_pause_ms(&retry) : -1;
        if (pause_ms < 0)
            return r;
        log_warning("%s; trying again", err->message);
        clock_sleep_ms(pause_ms);
    }
}

static char *question_of(const AwsCall *call)
{
    AUTO_FREE char *url = url_of(call);
    return xasprintf("%s %s", url, call->body ? call->body : "");
}

int aws_look_up(const AwsCall *call, AwsReply *ret, Error *err)
{
    AUTO_FREE char *question = question_of(call);
    aws_reply_clear(ret);
    ret->document = aws_answer_find(call->action, question);
    ret->is_reused = ret->document != NULL;
    return ret->is_reused ? 0 : aws_call(call, ret, err);
}

void aws_keep(const AwsCall *call, const AwsReply *reply)
{
    AUTO_FREE char *question = question_of(call);
    if (!reply->is_reused)
        aws_answer_keep(call->action, question, reply->document);
}

int aws_missing_field(const AwsCall *call, const char *field, Error *err)
{
    (void)error_set(err, -EBADMSG, "%s:%s: the answer has no %s", call->service, call->action,
                    field);
    return error_fix(err, "check that no proxy answers in place of AWS");
}
