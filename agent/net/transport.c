#include "net/transport.h"

#include "base/clock.h"
#include "net/authorities.h"
#include "net/url.h"

/* A manifest or a config must fit in one gRPC message to containerd. */
#define BODY_LIMIT ((size_t)8 << 20)
#define RECEIVE_BUFFER_SIZE (256L << 10)
#define STALL_SECONDS 30L

typedef struct Call {
    const Exchange *exchange;
    Reply *reply;
    int64_t start_ms;
    bool too_large;
} Call;

static void forget_answer(Reply *reply)
{
    http_response_clear(&reply->http);
    free(reply->redirect);
    *reply = (Reply){.range_start = -1, .total_size = -1, .location = reply->location};
}

void reply_clear(Reply *reply)
{
    free(TAKE(reply->location));
    forget_answer(reply);
}

bool reply_has_content(const Reply *reply)
{
    return reply->http.status == 200 || reply->http.status == 206;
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
    char *line = text_trim(xstrndup(data, size * count));
    const char *range = http_header_value(line, "Content-Range");
    const char *length = http_header_value(line, "Content-Length");

    if (text_after(line, "HTTP/")) {
        forget_answer(reply);
        reply->http.status = strtol(line + strcspn(line, " "), NULL, 10);
    } else if (range && reply->http.status == 206) {
        read_content_range(range, reply);
    } else if (length && reply->http.status == 200) {
        (void)text_to_int(length, &reply->total_size);
    }
    list_adopt(&reply->http.headers, line);
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    Call *call = context;
    HttpResponse *http = &call->reply->http;
    const Sink *sink = &call->exchange->sink;

    size *= count;
    if (sink->receive && reply_has_content(call->reply))
        return sink->receive(sink->context, call->reply, (uint8_t *)data, size) ? size : 0;
    call->too_large = http->body.size + size > BODY_LIMIT;
    if (call->too_large)
        return 0;
    buffer_append(&http->body, data, size);
    return size;
}

static int on_progress(void *context, curl_off_t total, curl_off_t done, curl_off_t upload_total,
                       curl_off_t uploaded)
{
    const Call *call = context;
    const Exchange *exchange = call->exchange;
    const Sink *sink = &exchange->sink;
    (void)total, (void)done, (void)upload_total, (void)uploaded;
    return (exchange->stop && *exchange->stop) ||
           (sink->keeps_up && !sink->keeps_up(sink->context, clock_now_ms() - call->start_ms));
}

static void set_route(CURL *handle, const Route *route, const char *url)
{
    int left_ms = clock_left_ms(route->deadline_ms);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, left_ms > 0 ? (long)left_ms : 1L);
    if (route->proxies)
        proxies_route(route->proxies, handle, url);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* Each new connection draws anew from the host's addresses, which S3 keeps changing. */
    curl_easy_setopt(handle, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    curl_easy_setopt(handle, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    /* HTTP/2 costs more CPU, and there is only ever one request on a connection. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    X509_STORE *from_file = route->ca_file ? authorities_of_file(route->ca_file) : NULL;
    if (authorities_can_be_shared() && (from_file || !route->ca_file)) {
        authorities_share(handle, from_file ? from_file : route->authorities);
    } else if (route->ca_file) {
        curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, NULL);
        curl_easy_setopt(handle, CURLOPT_CAINFO, route->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, route->skip_verify ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, route->skip_verify ? 0L : 2L);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, route->client_certificate);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, route->client_key);
}

int transport_send(const Route *route, const Exchange *exchange, const char *url,
                   const StringList *headers, Reply *ret, Error *err)
{
    CURL *handle = exchange->handle;
    Call call = {exchange, ret, .start_ms = clock_now_ms()};
    char detail[CURL_ERROR_SIZE] = "";
    forget_answer(ret);
    if (headers && http_check_headers((const char *const *)headers->items, err) < 0)
        return error_code(err);
    struct curl_slist *lines = exchange->header ? curl_slist_append(NULL, exchange->header) : NULL;
    for (size_t i = 0; headers && i < headers->count; i++)
        lines = curl_slist_append(lines, headers->items[i]);

    set_route(handle, route, url);
    curl_easy_setopt(handle, exchange->is_head ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_SIZE);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, lines);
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
    curl_slist_free_all(lines);

    if (call.too_large) {
        AUTO_FREE char *shown = url_loggable(url);
        (void)error_set(err, -EFBIG, "a reply of %s is over %zu bytes", shown, BODY_LIMIT);
        return error_fix(err, "check what answers at that address");
    }
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_errno(err, -ECANCELED, "download");
    return code == CURLE_OK ? 0 : http_error(err, code, detail, url);
}
