#include "aws/client.h"

#include "aws/aws_clock.h"
#include "aws/partition.h"
#include "aws/sigv4.h"
#include "aws/xml.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/spelling.h"
#include "base/thread.h"
#include "state/aws_answers.h"

#define ATTEMPT_TIMEOUT_MS (15 * SECOND_MS)

typedef struct Signature {
    time_t time;
    bool keys_expire;
    StringList headers;
} Signature;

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

static int refusal(const AwsCall *call, AwsReply *reply, const Signature *signature, Error *err)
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
        if (aws_clock_has_jumped(signature->time) || (expired && signature->keys_expire))
            err->code = -EAGAIN;
        return error_fix(err, "check the node's clock and its AWS credentials");
    }
    if (text_equal(name, "InvalidObjectState"))
        return error_fix(err, "restore the object from its archive storage class");
    if (code == -EACCES && (strstr(message, "kms:Decrypt") ||
                            strstr(message, "kms:GenerateDataKey") || text_after(name, "KMS")))
        return error_fix(err, "allow kms:%s for the node role, in IAM and in the key's policy",
                         call->upload_size ? "GenerateDataKey" : "Decrypt");
    if (code == -EACCES)
        return error_fix(err, "allow %s:%s in the node role's IAM policy", call->service,
                         call->action);
    if (code == -EAGAIN)
        return error_fix(err, "launch fewer nodes at once, or try again later");
    return error_fix(err, "check the name, and that it is in the region %s", call->region);
}

static int sign(const AwsCall *call, const char *method, const char *url, Credentials *credentials,
                Signature *ret, Error *err)
{
    if (!credentials->key_id && credentials_get(call->deadline_ms, credentials, err) < 0)
        return error_code(err);
    ret->keys_expire = credentials->expires != 0;
    ret->time = aws_clock_now();
    sigv4_sign(&(SignedRequest){method, url, call->headers, call->body, call->service, call->region,
                                ret->time, call->upload_size},
               credentials, &ret->headers);
    return 0;
}

static void signature_clear(Signature *signature)
{
    list_clear(&signature->headers);
}

static const char *ca_file(void)
{
    return text_is_empty(getenv("AWS_CA_BUNDLE")) ? NULL : getenv("AWS_CA_BUNDLE");
}

int aws_max_attempts(void)
{
    int64_t count;
    bool is_given = text_to_int(getenv("AWS_MAX_ATTEMPTS"), &count);
    return is_given && count > 0 && count < INT32_MAX ? (int)count : 0;
}

static int explain_silence(const AwsCall *call, Error *err)
{
    if (err->code != -ETIMEDOUT && err->code != -ECONNREFUSED)
        return error_code(err);
    return error_fix(err, "give the subnet a NAT gateway, or a VPC endpoint for %s", call->service);
}

static int read_answer(const AwsCall *call, const Signature *signature, AwsReply *reply, Error *err)
{
    const char *body = buffer_text(&reply->http.body);
    bool is_xml = body[strspn(body, " \t\r\n")] == '<';
    int r = (is_xml ? xml_parse : json_parse)(body, reply->http.body.size, &reply->document, err);
    if (reply->http.status != 200)
        return refusal(call, reply, signature, err);
    return r < 0 && !call->upload_size
               ? error_fix(err, "check that no proxy answers in place of AWS")
               : 0;
}

static int attempt(const AwsCall *call, const char *url, AwsReply *ret, Error *err)
{
    AUTO(signature_clear) Signature signature = {0};
    AUTO_CREDENTIALS Credentials credentials = {0};
    aws_reply_clear(ret);
    const char *method = call->upload_size ? "PUT" : call->body ? "POST" : "GET";
    if (sign(call, method, url, &credentials, &signature, err) < 0)
        return error_code(err);
    HttpRequest request = {
        .method = method,
        .url = url,
        .headers = (const char *const *)signature.headers.items,
        .body = call->body,
        .body_size = call->upload_size,
        .ca_file = ca_file(),
        .deadline_ms = clock_within(ATTEMPT_TIMEOUT_MS, call->deadline_ms),
    };
    if (http_send(&request, &ret->http, err) < 0)
        return explain_silence(call, err);
    return read_answer(call, &signature, ret, err);
}

static int explain_refusal(const AwsCall *call, const Signature *signature, Reply *reply,
                           Error *err)
{
    AUTO_AWS_REPLY AwsReply answer = {.http = reply->http};
    int r = read_answer(call, signature, &answer, err);
    answer.http = (HttpResponse){0};
    long status = reply->http.status;
    err->code = r == -EAGAIN ? -ECONNRESET : status == 412 ? -ESTALE : status == 416 ? -ERANGE : r;
    err->asked_pause_ms = (int)http_retry_after_ms(http_header(&reply->http, "Retry-After"));
    return error_code(err);
}

int aws_exchange(const AwsCall *call, AwsKeys *keys, const Exchange *exchange, Reply *reply,
                 Error *err)
{
    Route route = {call->deadline_ms, .ca_file = ca_file()};
    AUTO(signature_clear) Signature signature = {0};
    pthread_mutex_lock(&keys->lock);
    unsigned generation = keys->generation;
    int r = sign(call, exchange->is_head ? "HEAD" : "GET", call->url, &keys->credentials,
                 &signature, err);
    pthread_mutex_unlock(&keys->lock);
    if (r < 0)
        return r;
    if (transport_send(&route, exchange, call->url, &signature.headers, reply, err) < 0)
        return explain_silence(call, err);
    if (reply_has_content(reply))
        return 0;

    HOLD(&keys->lock);
    if (generation == keys->generation && !http_status_is_transient(reply->http.status)) {
        credentials_clear(&keys->credentials);
        keys->generation++;
    }
    return explain_refusal(call, &signature, reply, err);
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
    Retry retry = {call->deadline_ms, .first_pause_ms = 250, .max_attempts = aws_max_attempts()};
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
