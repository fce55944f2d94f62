#include "aws/imds.h"

#include <pthread.h>
#include <strings.h>

#include "base/clock.h"
#include "base/retry.h"
#include "net/http.h"

#define ATTEMPT_TIMEOUT_MS (3 * SECOND_MS)

static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static char *session_header;

static char *url_of(const char *path)
{
    const char *endpoint = getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    const char *mode = getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE");

    if (text_is_empty(endpoint))
        endpoint = mode && strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]"
                                                         : "http://169.254.169.254";
    return xasprintf("%s%slatest/%s", endpoint, text_ends_with(endpoint, "/") ? "" : "/", path);
}

static int exchange(const char *method, const char *path, const char *header, int64_t deadline_ms,
                    HttpResponse *ret, Error *err)
{
    AUTO_FREE char *url = url_of(path);
    HttpRequest request = {
        .method = method,
        .url = url,
        .headers = (const char *const[]){header, NULL},
        .no_proxy = true,
        .deadline_ms = clock_within(ATTEMPT_TIMEOUT_MS, deadline_ms),
    };

    if (http_send(&request, ret, err) == 0 && ret->status == 200)
        return 0;
    if (ret->status == 404 && !method)
        return error_set(err, -ENOENT, "the instance metadata has no %s", path);
    if (ret->status != 0 && ret->status != 200) {
        bool passing = ret->status == 401 || http_status_is_transient(ret->status);
        (void)error_set(err, passing ? -EAGAIN : -EACCES, "%s answered %ld", url, ret->status);
        err->asked_pause_ms = (int)http_retry_after_ms(http_header(ret, "Retry-After"));
    }
    (void)error_wrap(err, "read the instance metadata");
    return error_fix(err,
                     "run on EC2, with HttpEndpoint enabled in the instance's metadata options");
}

/* Gives the header that holds the session's token, asking for a new token if there is none. */
static int open_session(bool renew, int64_t deadline_ms, char **ret_header, Error *err)
{
    AUTO_RESPONSE HttpResponse response = {0};
    int r = 0;

    pthread_mutex_lock(&session_lock);
    if (renew || !session_header) {
        r = exchange("PUT", "api/token", "X-aws-ec2-metadata-token-ttl-seconds: 21600", deadline_ms,
                     &response, err);
        free(session_header);
        session_header =
            r < 0 ? NULL : xasprintf("X-aws-ec2-metadata-token: %s", text_trim(response.body.data));
    }
    *ret_header = xstrdup(session_header);
    pthread_mutex_unlock(&session_lock);
    return r;
}

int imds_get(const char *path, int64_t deadline_ms, Buffer *ret, Error *err)
{
    Retry retry = {.deadline_ms = deadline_ms, .first_pause_ms = 50, .longest_pause_ms = SECOND_MS};
    AUTO_RESPONSE HttpResponse response = {0};
    const char *disabled = getenv("AWS_EC2_METADATA_DISABLED");
    int r;

    if (disabled && strcasecmp(disabled, "true") == 0) {
        (void)error_set(err, -EACCES, "AWS_EC2_METADATA_DISABLED rules out the instance metadata");
        return error_fix(err, "unset it, or give AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    do {
        AUTO_FREE char *header = NULL;
        r = open_session(response.status == 401, deadline_ms, &header, err);
        if (r == 0)
            r = exchange(NULL, path, header, deadline_ms, &response, err);
        retry.asked_pause_ms = r < 0 ? err->asked_pause_ms : 0;
    } while ((r == -EAGAIN || http_error_is_transient(r)) && retry_wait(&retry));

    if (r == 0)
        buffer_append(ret, response.body.data, response.body.size);
    return r;
}

int imds_get_text(const char *path, int64_t deadline_ms, char **ret, Error *err)
{
    AUTO_FREE char *full_path = xasprintf("meta-data/%s", path);
    AUTO_BUFFER Buffer text = {0};

    if (imds_get(full_path, deadline_ms, &text, err) < 0)
        return error_code(err);
    *ret = text_trim(buffer_take(&text));
    return 0;
}

int imds_get_json(const char *path, int64_t deadline_ms, cJSON **ret, Error *err)
{
    AUTO_BUFFER Buffer text = {0};

    if (imds_get(path, deadline_ms, &text, err) < 0)
        return error_code(err);
    if (json_parse(text.data, text.size, ret, err) < 0) {
        (void)error_wrap(err, "read the instance metadata's %s", path);
        return error_fix(err,
                         "check that nothing stands between the node and its metadata service");
    }
    return 0;
}
