/* Signature Version 4. libcurl's own cannot presign, and differs from one release to the next. */
#pragma once

#include "aws/credentials.h"
#include "base/text.h"

typedef struct SignedRequest {
    const char *method;
    /* Percent-encoded. The path is signed as it stands, which suits S3 and all plain names. */
    const char *url;
    const char *const *headers; /* "name:value" with the name in lower case, up to a NULL */
    const char *body;
    const char *service;
    const char *region;
    time_t now;
    size_t body_size; /* 0 for text */
} SignedRequest;

/* Appends the headers to send: the request's own, the date, the session token, the signature. */
void sigv4_sign(const SignedRequest *request, const Credentials *credentials, StringList *ret);

/* The URL, which must have a query, with the signature added to that. The caller frees it. */
char *sigv4_presign(const SignedRequest *request, const Credentials *credentials,
                    int lifetime_seconds);
