/* URLs, read by libcurl's own parser, so that gpuboot sees the host that a request will go to. */
#pragma once

#include "base/memory.h"

/* A part that is absent is "". None is decoded. */
typedef struct Url {
    char *scheme;    /* in lower case */
    char *host;      /* an IPv6 address has its brackets */
    char *port;      /* the scheme's own if none is written */
    char *authority; /* the host, and the port if one is written; never the user */
    char *path;      /* at least "/" */
    char *query;
} Url;

/* With no scheme it is https. If text is no URL, every part is "" and it returns false. */
bool url_parse(const char *text, Url *ret);
void url_clear(Url *url);
#define AUTO_URL AUTO(url_clear)

/* Whether both are URLs of one scheme, host and port, so that a credential for a may go to b. */
bool url_same_origin(const char *a, const char *b);
/* Without the user, the query and the fragment, which can hold secrets. The caller frees it. */
char *url_loggable(const char *text);
