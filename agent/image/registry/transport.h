/* One HTTP exchange with a registry or its storage, by the route that containerd would take. */
#pragma once

#include <openssl/types.h>
#include <stdatomic.h>

#include "format/json.h"
#include "image/registry/hosts.h"
#include "image/settings.h"
#include "net/http.h"

typedef struct Reply {
    long status;
    int64_t range_start;  /* of a 206, else -1 */
    int64_t total_size;   /* of the whole resource, or -1 if the server does not say */
    const char *location; /* the URL that answers, if a redirect led there */
    int asked_pause_ms;
    char *content_type;
    char *digest;
    char *redirect;
    cJSON *challenges; /* as image/registry/challenge.h has them */
    Buffer body;       /* unless a sink took it */
} Reply;

void reply_clear(Reply *reply);
#define AUTO_REPLY AUTO(reply_clear)

/* Takes the body of a 200 or 206 as it comes. Returning false ends the exchange. */
typedef struct Sink {
    bool (*receive)(void *context, const Reply *reply, const uint8_t *data, size_t size);
    void *context;
} Sink;

/* Any number of threads may share one. */
typedef struct Transport {
    const Host *host;
    const Proxies *proxies;
    X509_STORE *authorities;
    int64_t deadline_ms;
} Transport;

/* Loads the authorities to trust. Fails with PULL_USE_CRI. */
int transport_open(Transport *transport, Error *err);
void transport_close(Transport *transport);

typedef struct Exchange {
    const char *url;
    const StringList *headers;
    Sink sink;               /* optional */
    const atomic_bool *stop; /* optional */
} Exchange;

/* Follows no redirect, and succeeds on any status. Fails with PULL_USE_CRI unless it may pass. */
int transport_send(const Transport *transport, CURL *handle, const Exchange *exchange, Reply *ret,
                   Error *err);
