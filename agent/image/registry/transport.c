#include "image/registry/transport.h"

#include <openssl/ssl.h>

#include "base/clock.h"
#include "image/registry/challenge.h"
#include "image/use_cri.h"
#include "net/http.h"

/* A manifest or a config must fit in one gRPC message to containerd. */
#define BODY_LIMIT ((size_t)8 << 20)
#define RECEIVE_BUFFER_SIZE (256L << 10)
#define STALL_SECONDS 30L

typedef struct Call {
    const Exchange *exchange;
    Reply *reply;
    bool too_large;
} Call;

void reply_clear(Reply *reply)
{
    free(reply->content_type);
    free(reply->digest);
    free(reply->redirect);
    cJSON_Delete(reply->challenges);
    buffer_clear(&reply->body);
    *reply = (Reply){.range_start = -1, .total_size = -1, .location = reply->location};
}

int transport_open(Transport *transport, Error *err)
{
    curl_easy_cleanup(http_new_handle());
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    if (!curl->ssl_version || !text_after(curl->ssl_version, "OpenSSL/3."))
        return error_set(err, PULL_USE_CRI, "this machine's libcurl does not use OpenSSL 3");

    X509_STORE *store = transport->authorities = X509_STORE_new();
    if (!store)
        abort();
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    if (curl->capath)
        (void)X509_STORE_load_path(store, curl->capath);
    if (!curl->cainfo || !X509_STORE_load_file(store, curl->cainfo))
        (void)X509_STORE_set_default_paths(store);
    for (size_t i = 0; i < transport->host->ca_files.count; i++) {
        const char *path = transport->host->ca_files.items[i];
        if (!X509_STORE_load_file(store, path))
            return error_set(err, PULL_USE_CRI, "%s holds no certificate", path);
    }
    return 0;
}

void transport_close(Transport *transport)
{
    X509_STORE_free(TAKE(transport->authorities));
}

/* libcurl would parse the system's bundle again for each of the many connections. */
static CURLcode share_authorities(CURL *handle, void *context, void *authorities)
{
    (void)handle;
    SSL_CTX_set1_cert_store(context, authorities);
    return CURLE_OK;
}

/* It reads "bytes 0-99/1000", with a star for a size that is unknown. */
static void read_content_range(const char *value, Reply *reply)
{
    const char *range = text_after(value, "bytes ");
    const char *slash = strchr(value, '/');
    AUTO_FREE char *start = range ? xstrndup(range, strcspn(range, "-")) : NULL;
    if (!start || !text_to_int(start, &reply->range_start))
        reply->range_start = -1;
    if (!slash || !text_to_int(slash + 1, &reply->total_size))
        reply->total_size = -1;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    Reply *reply = ((Call *)context)->reply;
    AUTO_FREE char *line = text_trim(xstrndup(data, size * count));
    const char *range = http_header_value(line, "Content-Range");
    const char *length = http_header_value(line, "Content-Length");
    const char *type = http_header_value(line, "Content-Type");
    const char *digest = http_header_value(line, "Docker-Content-Digest");
    const char *challenge = http_header_value(line, "WWW-Authenticate");
    const char *pause = http_header_value(line, "Retry-After");

    if (text_after(line, "HTTP/")) {
        reply_clear(reply);
        reply->status = strtol(line + strcspn(line, " "), NULL, 10);
    } else if (range && reply->status == 206) {
        read_content_range(range, reply);
    } else if (length && reply->status == 200) {
        (void)text_to_int(length, &reply->total_size);
    } else if (type) {
        free(reply->content_type);
        reply->content_type = xstrndup(type, strcspn(type, "; "));
    } else if (digest) {
        text_replace(&reply->digest, digest);
    } else if (pause) {
        reply->asked_pause_ms = (int)http_retry_after_ms(pause);
    } else if (challenge) {
        if (!reply->challenges)
            reply->challenges = cJSON_CreateObject();
        challenge_parse(challenge, reply->challenges);
    }
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    Call *call = context;
    Reply *reply = call->reply;
    const Sink *sink = &call->exchange->sink;

    size *= count;
    if (sink->receive && (reply->status == 200 || reply->status == 206))
        return sink->receive(sink->context, reply, (uint8_t *)data, size) ? size : 0;
    call->too_large = reply->body.size + size > BODY_LIMIT;
    if (call->too_large)
        return 0;
    buffer_append(&reply->body, data, size);
    return size;
}

static int on_progress(void *context, curl_off_t total, curl_off_t done, curl_off_t upload_total,
                       curl_off_t uploaded)
{
    const atomic_bool *stop = ((Call *)context)->exchange->stop;
    (void)total, (void)done, (void)upload_total, (void)uploaded;
    return stop && *stop;
}

static void set_route(CURL *handle, const Transport *transport, const char *url)
{
    const Host *host = transport->host;

    curl_easy_setopt(handle, CURLOPT_URL, url);
    proxies_route(transport->proxies, handle, url);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* HTTP/2 costs more CPU, and there is only ever one request on a connection. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, share_authorities);
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, transport->authorities);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, host->skip_verify ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, host->skip_verify ? 0L : 2L);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, host->client_certificate);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, host->client_key);
}

int transport_send(const Transport *transport, CURL *handle, const Exchange *exchange, Reply *ret,
                   Error *err)
{
    Call call = {exchange, .reply = ret};
    char detail[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < exchange->headers->count; i++)
        headers = curl_slist_append(headers, exchange->headers->items[i]);

    reply_clear(ret);
    set_route(handle, transport, exchange->url);
    int left_ms = clock_left_ms(transport->deadline_ms);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, left_ms > 0 ? (long)left_ms : 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_SIZE);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, &call);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &call);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &call);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(handle);

    char *redirect = NULL;
    curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
    ret->redirect = xstrdup(redirect);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(headers);

    if (call.too_large)
        return error_set(err, PULL_USE_CRI, "a reply of the registry is over %zu bytes",
                         BODY_LIMIT);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_errno(err, -ECANCELED, "download");
    if (code == CURLE_OK)
        return 0;
    /* containerd reads more folders of authorities than libcurl does, and URLs in its own way. */
    if (!http_error_is_transient(http_error(err, code, detail, exchange->url)))
        err->code = PULL_USE_CRI;
    return error_code(err);
}
