/* One HTTP exchange on a connection that is kept, with its body handed on as it comes. */
#pragma once

#include <openssl/types.h>
#include <stdatomic.h>

#include "net/http.h"
#include "net/proxies.h"

typedef struct Reply {
    HttpResponse http;   /* with no body if a sink took it */
    int64_t range_start; /* of a 206, else -1 */
    int64_t total_size;  /* of the whole resource, or -1 if the server does not say */
    char *redirect;
    char *location; /* set by whoever follows redirects: where they have led, or NULL */
} Reply;

void reply_clear(Reply *reply);
#define AUTO_REPLY AUTO(reply_clear)
/* Whether it is a 200 or a 206. */
bool reply_has_content(const Reply *reply);

/* Either function ends the exchange by returning false. */
typedef struct Sink {
    /* Takes the body of a 200 or 206. */
    bool (*receive)(void *context, const Reply *reply, const uint8_t *data, size_t size);
    /* Called at least once a second. */
    bool (*keeps_up)(void *context, int64_t elapsed_ms);
    void *context;
} Sink;

/* Any number of threads may share one. */
typedef struct Route {
    int64_t deadline_ms;
    const Proxies *proxies;  /* NULL for this process's */
    X509_STORE *authorities; /* NULL for the system's */
    const char *ca_file;     /* trusted in place of those, if given */
    bool skip_verify;
    const char *client_certificate;
    const char *client_key;
} Route;

typedef struct Exchange {
    CURL *handle;
    const char *header;      /* optional; it also goes wherever a redirect leads */
    Sink sink;               /* optional */
    const atomic_bool *stop; /* optional */
    bool is_head;
} Exchange;

/*
 * Follows no redirect, and succeeds on any status. headers may be NULL. Fails as http_send does, or
 * with -ECANCELED.
 */
int transport_send(const Route *route, const Exchange *exchange, const char *url,
                   const StringList *headers, Reply *ret, Error *err);
