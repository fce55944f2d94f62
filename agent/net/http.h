/* One HTTP request over libcurl, with TLS always verified. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "base/text.h"

typedef struct HttpRequest {
    const char *method; /* NULL means GET */
    const char *url;
    const char *const *headers; /* "Name: value" entries up to a NULL, or NULL */
    const char *body;
    size_t body_size;    /* 0 for text */
    const char *ca_file; /* trusted in place of the system's store, if given */
    bool no_proxy;
    size_t size_limit; /* of the body kept in memory; 0 means 16 MiB */
    int64_t deadline_ms;
} HttpRequest;

typedef struct HttpResponse {
    long status;
    Buffer body;
    StringList headers; /* of the last response */
} HttpResponse;

#define AUTO_RESPONSE AUTO(http_response_clear)
void http_response_clear(HttpResponse *response);
/* The value of a header, in any letter case, or NULL. */
const char *http_header(const HttpResponse *response, const char *name);
/* The value in a header line that has this name, or NULL. */
const char *http_header_value(const char *line, const char *name);

/*
 * Succeeds on any status, replacing what ret held. Fails with -EHOSTUNREACH (no such name),
 * -ECONNREFUSED, -ETIMEDOUT, -ECONNRESET, -EKEYREJECTED (certificate), -EFBIG or -EINVAL (URL).
 * A message names the URL without its user and query, which can hold secrets.
 */
int http_send(const HttpRequest *request, HttpResponse *ret, Error *err);

/* What a Retry-After header asks for, up to a minute; or 0. Takes NULL. */
int64_t http_retry_after_ms(const char *header);
/* Whether the same request could succeed later. */
bool http_error_is_transient(int code);
bool http_status_is_transient(long status);

/* For callers that drive libcurl themselves: a handle with the common settings, and its errors. */
CURL *http_new_handle(void);
int http_error(Error *err, CURLcode code, const char *detail, const char *url);
/* Fails with -EINVAL if one of the headers, which end at a NULL, could pass for two. */
int http_check_headers(const char *const *headers, Error *err);
/* Needed only before a call to libcurl that takes no handle. */
void http_start(void);
