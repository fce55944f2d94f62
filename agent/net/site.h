/* A plain web site, which may redirect to signed URLs elsewhere. */
#pragma once

#include "net/transport.h"

typedef struct Site {
    Route route;
    const char *login; /* a header for the origin of home, and for no other; or NULL */
    const char *home;
    bool signs_range; /* it would bind a signed URL to the Range of the request that led there */
} Site;

/*
 * Follows redirects, from reply->location if there is one, and once more from url if one is
 * refused. Succeeds on any other status.
 */
int site_send(const Site *site, const Exchange *exchange, const char *url, Reply *reply,
              Error *err);
/* The error for a status that is no success, with the code that the downloader goes by. */
int site_explain(const char *url, const HttpResponse *response, Error *err);
