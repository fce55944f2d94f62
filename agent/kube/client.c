#include "kube/client.h"

#include "aws/aws_clock.h"
#include "aws/token.h"
#include "base/clock.h"
#include "base/codec.h"
#include "kube/refusal.h"
#include "net/http.h"
#include "net/proxies.h"
#include "net/unit_environment.h"

#define REQUEST_TIMEOUT_MS (10 * SECOND_MS)
#define WATCH_SECONDS 600
#define TOKEN_MARGIN_SECONDS 60
#define REPLY_LIMIT ((size_t)4 << 20)

/* A handle that keeps its connection between requests, and what the current request holds. */
typedef struct Channel {
    CURL *handle;
    struct curl_slist *headers;
    Buffer reply;
    char *date;
    char *retry_after;
    char detail[CURL_ERROR_SIZE];
} Channel;

struct KubeClient {
    KubeTarget target; /* points into strings */
    StringList strings;
    Buffer authority;
    EksToken token;
    Channel requests;
    Channel watch;
    CURLM *multi;
    bool watch_started;
    bool watch_accepted;
    int64_t watch_answer_due_ms;
    int64_t asked_pause_ms;
};

static size_t on_reply(char *data, size_t size, size_t count, void *context)
{
    Buffer *reply = context;

    if (reply->size + size * count > REPLY_LIMIT)
        return 0;
    buffer_append(reply, data, size * count);
    return size * count;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    Channel *channel = context;
    AUTO_FREE char *line = text_trim(xstrndup(data, size * count));
    if (text_after(line, "Date: "))
        text_replace(&channel->date, text_after(line, "Date: "));
    if (text_after(line, "Retry-After: "))
        text_replace(&channel->retry_after, text_after(line, "Retry-After: "));
    return size * count;
}

static void channel_open(Channel *channel, const Buffer *authority)
{
    struct curl_blob blob = {(void *)buffer_text(authority), authority->size, CURL_BLOB_NOCOPY};
    CURL *handle = channel->handle = http_new_handle();

    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* A watch is silent for minutes, so only TCP can tell that its peer has gone. */
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, 0L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, 30L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, 5L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, channel->detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, channel);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &channel->reply);
}

static void channel_close(Channel *channel)
{
    curl_easy_cleanup(channel->handle);
    curl_slist_free_all(channel->headers);
    buffer_clear(&channel->reply);
    free(channel->date);
    free(channel->retry_after);
}

static const char *keep(KubeClient *client, const char *text)
{
    list_add(&client->strings, text);
    return client->strings.items[client->strings.count - 1];
}

KubeTarget kube_target(const Config *config, const Facts *facts)
{
    return (KubeTarget){
        .endpoint = facts->cluster.endpoint,
        .certificate_authority = facts->cluster.certificate_authority,
        .cluster = facts->cluster.outpost ? facts->cluster.id : config->cluster.name,
        .region = facts->region,
        .node_name = facts->node_name,
    };
}

/* A proxy for AWS often has no way to a private endpoint, and the kubelet's route must work. */
static void take_the_kubelets_route(KubeClient *client)
{
    AUTO_JSON cJSON *variables = unit_environment("kubelet.service");
    AUTO_PROXIES Proxies proxies = {0};
    proxies_fill(&proxies, variables);
    proxies_route(&proxies, client->requests.handle, client->target.endpoint);
    proxies_route(&proxies, client->watch.handle, client->target.endpoint);
}

KubeClient *kube_client_new(const KubeTarget *target)
{
    KubeClient *client = xcalloc(1, sizeof(*client));
    const char *authority = target->certificate_authority;

    client->target.endpoint = keep(client, target->endpoint);
    client->target.certificate_authority = keep(client, authority);
    client->target.cluster = keep(client, target->cluster);
    client->target.region = keep(client, target->region);
    client->target.node_name = keep(client, target->node_name);
    /* An authority that does not decode trusts nobody, which the first request reports. */
    (void)base64_decode(authority, strlen(authority), &client->authority);
    channel_open(&client->requests, &client->authority);
    channel_open(&client->watch, &client->authority);
    take_the_kubelets_route(client);
    client->multi = curl_multi_init();
    return client;
}

bool kube_client_is_for(const KubeClient *client, const KubeTarget *target)
{
    const KubeTarget *own = &client->target;

    return text_equal(own->endpoint, target->endpoint) &&
           text_equal(own->certificate_authority, target->certificate_authority) &&
           text_equal(own->cluster, target->cluster) && text_equal(own->region, target->region) &&
           text_equal(own->node_name, target->node_name);
}

static void end_watch(KubeClient *client)
{
    if (client->watch_started)
        curl_multi_remove_handle(client->multi, client->watch.handle);
    client->watch_started = client->watch_accepted = false;
}

void kube_client_free(KubeClient **client_ref)
{
    AUTO_FREE KubeClient *client = TAKE(*client_ref);

    if (!client)
        return;
    end_watch(client);
    channel_close(&client->requests);
    channel_close(&client->watch);
    curl_multi_cleanup(client->multi);
    eks_token_clear(&client->token);
    buffer_clear(&client->authority);
    list_clear(&client->strings);
}

static int prepare(KubeClient *client, Channel *channel, const char *path, int64_t timeout_ms,
                   Error *err)
{
    const KubeTarget *target = &client->target;

    if (!client->token.text || time(NULL) + TOKEN_MARGIN_SECONDS >= client->token.expires) {
        eks_token_clear(&client->token);
        if (eks_token_make(target->cluster, target->region, clock_now_ms() + REQUEST_TIMEOUT_MS,
                           &client->token, err) < 0) {
            err->code = -ENOKEY;
            return error_wrap(err, "make a token for the API server");
        }
    }

    int length = (int)strlen(target->endpoint) - text_ends_with(target->endpoint, "/");
    const char *scheme = strstr(target->endpoint, "://") ? "" : "https://";
    AUTO_FREE char *url = xasprintf("%s%.*s/%s", scheme, length, target->endpoint, path);
    AUTO_FREE char *authorization = xasprintf("Authorization: Bearer %s", client->token.text);

    curl_slist_free_all(channel->headers);
    channel->headers = curl_slist_append(NULL, authorization);
    channel->headers = curl_slist_append(channel->headers, "Expect:");
    buffer_clear(&channel->reply);
    channel->detail[0] = '\0';
    text_replace(&channel->retry_after, NULL);
    curl_easy_setopt(channel->handle, CURLOPT_URL, url);
    curl_easy_setopt(channel->handle, CURLOPT_HTTPHEADER, channel->headers);
    curl_easy_setopt(channel->handle, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    return 0;
}

static long status_of(const Channel *channel)
{
    long status = 0;

    curl_easy_getinfo(channel->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static int judge(KubeClient *client, const Channel *channel, CURLcode code, Error *err)
{
    if (code != CURLE_OK) {
        (void)http_error(err, code, channel->detail, client->target.endpoint);
        return kube_explain_unreachable(err);
    }
    long status = status_of(channel);
    if (status / 100 == 2)
        return 0;
    client->asked_pause_ms = http_retry_after_ms(channel->retry_after);
    if (status == 401) {
        eks_token_clear(&client->token);
        aws_clock_correct(channel->date);
    }
    return kube_explain_status(client->target.cluster, client->target.node_name, status,
                               buffer_text(&channel->reply), err);
}

static int read_reply(const Channel *channel, cJSON **ret, Error *err)
{
    if (json_parse(buffer_text(&channel->reply), channel->reply.size, ret, err) == 0)
        return 0;
    (void)error_wrap(err, "read the API server's answer");
    return error_fix(err,
                     "check cluster.apiServerEndpoint, and that no proxy answers in its place");
}

static int send_json(KubeClient *client, const char *method, const char *path,
                     const char *content_type, const cJSON *json, Error *err)
{
    Channel *channel = &client->requests;
    AUTO_FREE char *body = json ? json_compact(json) : NULL;

    if (prepare(client, channel, path, REQUEST_TIMEOUT_MS, err) < 0)
        return error_code(err);
    curl_easy_setopt(channel->handle, CURLOPT_CUSTOMREQUEST, method);
    if (body) {
        channel->headers = curl_slist_append(channel->headers, content_type);
        curl_easy_setopt(channel->handle, CURLOPT_POSTFIELDS, body);
    } else {
        curl_easy_setopt(channel->handle, CURLOPT_HTTPGET, 1L);
    }
    return judge(client, channel, curl_easy_perform(channel->handle), err);
}

int kube_request(KubeClient *client, const char *method, const char *path, const cJSON *body,
                 cJSON **ret, Error *err)
{
    if (send_json(client, method, path, "Content-Type: application/json", body, err) < 0)
        return error_code(err);
    return ret ? read_reply(&client->requests, ret, err) : 0;
}

int kube_get_node(KubeClient *client, cJSON **ret_node, Error *err)
{
    AUTO_FREE char *name = url_encode(client->target.node_name, NULL);
    AUTO_FREE char *path = xasprintf("api/v1/nodes/%s", name);
    return kube_request(client, "GET", path, NULL, ret_node, err);
}

int kube_who_am_i(KubeClient *client, cJSON **ret_user, Error *err)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    AUTO_JSON cJSON *review = NULL;
    json_set_string(request, "kind", "SelfSubjectReview");
    if (kube_request(client, "POST", "apis/authentication.k8s.io/v1/selfsubjectreviews", request,
                     &review, err) < 0)
        return error_code(err);
    *ret_user = cJSON_Duplicate(json_at(review, "status.userInfo"), true);
    return 0;
}

int kube_patch_node(KubeClient *client, const cJSON *patch, cJSON **ret_node, Error *err)
{
    AUTO_FREE char *name = url_encode(client->target.node_name, NULL);
    AUTO_FREE char *path = xasprintf("api/v1/nodes/%s/status", name);

    if (send_json(client, "PATCH", path, "Content-Type: application/strategic-merge-patch+json",
                  patch, err) < 0)
        return error_code(err);
    return read_reply(&client->requests, ret_node, err);
}

int kube_create_event(KubeClient *client, const cJSON *event, Error *err)
{
    return kube_request(client, "POST", "api/v1/namespaces/default/events", event, NULL, err);
}

static int start_watch(KubeClient *client, const char *query, Error *err)
{
    AUTO_FREE char *path = xasprintf("%s&watch=true&timeoutSeconds=%d", query, WATCH_SECONDS);

    if (prepare(client, &client->watch, path, WATCH_SECONDS * SECOND_MS + REQUEST_TIMEOUT_MS, err) <
        0)
        return error_code(err);
    curl_multi_add_handle(client->multi, client->watch.handle);
    client->watch_started = true;
    client->watch_answer_due_ms = clock_now_ms() + 2 * REQUEST_TIMEOUT_MS;
    return 0;
}

/* A watch is one JSON object a line. Returns whether a whole one has come. */
static bool take_change(Buffer *reply, cJSON **ret)
{
    const char *end = strchr(buffer_text(reply), '\n');
    Error ignored = {0};
    if (!end)
        return false;
    size_t size = (size_t)(end + 1 - reply->data);
    (void)json_parse(reply->data, size, ret, &ignored);
    reply->size -= size;
    memmove(reply->data, end + 1, reply->size + 1);
    return true;
}

int kube_watch(KubeClient *client, const char *query, int wake_fd, int64_t deadline_ms,
               cJSON **ret_change, Error *err)
{
    if (!client->watch_started && start_watch(client, query, err) < 0)
        return error_code(err);

    for (;;) {
        struct curl_waitfd wake = {.fd = wake_fd, .events = CURL_WAIT_POLLIN};
        bool was_accepted = client->watch_accepted;
        int running = 0;
        int queued = 0;

        curl_multi_perform(client->multi, &running);
        client->watch_accepted = status_of(&client->watch) == 200;
        if (client->watch_accepted && take_change(&client->watch.reply, ret_change))
            return 1;
        int64_t due_ms = client->watch_accepted ? NO_DEADLINE : client->watch_answer_due_ms;
        if (!running || clock_left_ms(due_ms) == 0) {
            const CURLMsg *done = curl_multi_info_read(client->multi, &queued);
            int r = judge(client, &client->watch,
                          done ? done->data.result : CURLE_OPERATION_TIMEDOUT, err);
            end_watch(client);
            return r < 0 ? r : -EPIPE;
        }
        if (client->watch_accepted != was_accepted || clock_left_ms(deadline_ms) == 0)
            return 0;
        curl_multi_poll(client->multi, &wake, 1,
                        clock_left_ms(due_ms < deadline_ms ? due_ms : deadline_ms), NULL);
        if (wake.revents)
            return 0;
    }
}

int kube_watch_node(KubeClient *client, int wake_fd, int64_t deadline_ms, cJSON **ret_node,
                    Error *err)
{
    AUTO_FREE char *name = url_encode(client->target.node_name, NULL);
    /* Without version 0 the server first waits for its cache to match etcd, which can time out. */
    AUTO_FREE char *query =
        xasprintf("api/v1/nodes?resourceVersion=0&fieldSelector=metadata.name%%3D%s", name);
    AUTO_JSON cJSON *change = NULL;
    int r = kube_watch(client, query, wake_fd, deadline_ms, &change, err);
    const char *type = json_string(change, "type");
    bool exists = text_equal(type, "ADDED") || text_equal(type, "MODIFIED");
    *ret_node = exists ? cJSON_DetachItemFromObjectCaseSensitive(change, "object") : NULL;
    return r <= 0 ? r : exists || text_equal(type, "DELETED");
}

int64_t kube_version_of(const cJSON *object)
{
    const char *text = json_string(object, "metadata.resourceVersion");
    return text ? strtoll(text, NULL, 10) : 0;
}

bool kube_target_is_known(const KubeTarget *target)
{
    return target->endpoint && target->certificate_authority && target->cluster && target->region &&
           target->node_name;
}

bool kube_is_watching(const KubeClient *client)
{
    return client->watch_accepted;
}

int64_t kube_asked_pause_ms(const KubeClient *client)
{
    return client->asked_pause_ms;
}
