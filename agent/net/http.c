#include "net/http.h"

#include <pthread.h>
#include <strings.h>

#include "base/clock.h"
#include "net/url.h"

#define DEFAULT_SIZE_LIMIT ((size_t)16 << 20)
#define CONNECT_TIMEOUT_MS 10000L
#define STALL_SECONDS 60L

typedef struct Reading {
    HttpResponse *response;
    size_t size_limit;
    bool too_large;
} Reading;

void http_response_clear(HttpResponse *response)
{
    buffer_clear(&response->body);
    list_clear(&response->headers);
    response->status = 0;
}

const char *http_header_value(const char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':')
        return NULL;
    return line + length + 1 + strspn(line + length + 1, " \t");
}

const char *http_header(const HttpResponse *response, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < response->headers.count && !value; i++)
        value = http_header_value(response->headers.items[i], name);
    return value;
}

int64_t http_retry_after_ms(const char *header)
{
    int64_t seconds = 0;
    if (header && !text_to_int(header, &seconds))
        seconds = curl_getdate(header, NULL) - time(NULL);
    return seconds < 0 ? 0 : seconds > 60 ? MINUTE_MS : seconds * SECOND_MS;
}

bool http_error_is_transient(int code)
{
    return code == -EHOSTUNREACH || code == -ECONNREFUSED || code == -ETIMEDOUT ||
           code == -ECONNRESET;
}

bool http_status_is_transient(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static int errno_of(CURLcode code, const char **ret_fix)
{
    *ret_fix = "check the route, security groups and proxy settings between the node and that host";
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
        *ret_fix = "check the host's name and the VPC's DNS settings";
        return -EHOSTUNREACH;
    case CURLE_COULDNT_RESOLVE_PROXY:
        *ret_fix = "write the proxy as http://USER:PASSWORD@HOST:PORT, with %XX for punctuation in "
                   "the password, and check that DNS knows its name";
        return -EHOSTUNREACH;
    case CURLE_COULDNT_CONNECT:
        return -ECONNREFUSED;
    case CURLE_OPERATION_TIMEDOUT:
        return -ETIMEDOUT;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_ISSUER_ERROR:
        *ret_fix = "check that the node trusts the authority that signed that host's certificate";
        return -EKEYREJECTED;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_TOO_MANY_REDIRECTS:
        *ret_fix = "give a valid http or https URL";
        return -EINVAL;
    default:
        return -ECONNRESET;
    }
}

int http_error(Error *err, CURLcode code, const char *detail, const char *url)
{
    AUTO_FREE char *shown = url_loggable(url);
    const char *fix;

    /* libcurl quotes a proxy that it cannot use, or what it takes for its host, password and all.
     */
    if (code == CURLE_COULDNT_RESOLVE_PROXY || (detail && strstr(detail, "Unsupported proxy"))) {
        code = CURLE_COULDNT_RESOLVE_PROXY;
        detail = NULL;
    }
    (void)error_set(err, errno_of(code, &fix), "%s: %s", shown,
                    text_is_empty(detail) ? curl_easy_strerror(code) : detail);
    return error_fix(err, "%s", fix);
}

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

void http_start(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_libcurl);
}

CURL *http_new_handle(void)
{
    http_start();
    CURL *handle = curl_easy_init();
    if (!handle)
        abort();
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "gpuboot/" GPUBOOT_VERSION);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    /* The successor of this option is missing from the libcurl of Ubuntu 22.04. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#pragma GCC diagnostic pop
    return handle;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    StringList *headers = &((Reading *)context)->response->headers;
    char *line = text_trim(xstrndup(data, size * count));

    if (text_after(line, "HTTP/"))
        list_clear(headers);
    list_adopt(headers, line);
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    Reading *reading = context;
    HttpResponse *response = reading->response;

    size *= count;
    reading->too_large = response->body.size + size > reading->size_limit;
    if (reading->too_large)
        return 0;
    buffer_append(&response->body, data, size);
    return size;
}

static void set_options(CURL *handle, const HttpRequest *request)
{
    int left_ms = clock_left_ms(request->deadline_ms);

    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, left_ms > 0 ? (long)left_ms : 1L);
    if (text_equal(request->method, "HEAD"))
        curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    else if (request->method)
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body_size > 0)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    if (request->body)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
    if (request->no_proxy)
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (request->ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, request->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

int http_check_headers(const char *const *headers, Error *err)
{
    for (const char *const *header = headers; header && *header; header++) {
        if (!strpbrk(*header, "\r\n"))
            continue;
        (void)error_set(err, -EINVAL, "the header %.*s holds a line break",
                        (int)strcspn(*header, ":\r\n"), *header);
        return error_fix(err, "check the AWS_ variables, and what answers at the metadata address");
    }
    return 0;
}

int http_send(const HttpRequest *request, HttpResponse *ret, Error *err)
{
    Reading reading = {ret, .size_limit =
                                request->size_limit ? request->size_limit : DEFAULT_SIZE_LIMIT};
    http_response_clear(ret);
    buffer_add(&ret->body, "");
    if (http_check_headers(request->headers, err) < 0)
        return error_code(err);

    struct curl_slist *headers = NULL;
    for (const char *const *header = request->headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);

    char detail[CURL_ERROR_SIZE] = "";
    CURL *handle = http_new_handle();
    set_options(handle, request);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, &reading);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &reading);
    CURLcode code = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &ret->status);
    curl_easy_cleanup(handle);
    curl_slist_free_all(headers);

    if (reading.too_large) {
        AUTO_FREE char *shown = url_loggable(request->url);
        (void)error_errno(err, -EFBIG, "keep the reply of %s", shown);
        return error_fix(err, "check what answers at that address");
    }
    return code == CURLE_OK ? 0 : http_error(err, code, detail, request->url);
}
