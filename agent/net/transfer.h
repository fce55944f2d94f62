/* What a caller tells the downloader: where objects come from, and which belong together. */
#pragma once

#include "net/transport.h"

#define DOWNLOAD_UNKNOWN_SIZE INT64_MAX

typedef struct RangeRequest {
    const char *object; /* as given to download_start */
    size_t place;
    Exchange exchange;
} RangeRequest;

/* Where objects come from. Its functions run on many threads at once. */
typedef struct Source {
    /*
     * Names the server at a place, or gives NULL past the last. Places are tried from 0 on, and the
     * downloads from one name back off together.
     */
    const char *(*host)(void *context, size_t place);
    /*
     * Signs the request and sends it by transport_send, first to reply->location if an earlier
     * redirect has left one. It follows redirects, renews what has expired, and fails on any status
     * but 200 and 206. An error for which http_error_is_transient holds is retried.
     */
    int (*send)(void *context, const RangeRequest *request, Reply *reply, Error *err);
    void *context;
    int64_t deadline_ms;
    int max_attempts;  /* for a range that gains nothing; 0 for two minutes' worth */
    bool may_change;   /* nothing else proves the content, so every reply must have one ETag */
    bool wants_stream; /* ask for no ranges */
} Source;

/* The connections and the memory, which all of a process's pulls share. Idle, it holds neither. */
typedef struct Downloader Downloader;
typedef struct Download Download;

/* Downloads that belong together, as an image's do. Transfers share the downloader evenly. */
typedef struct Transfer {
    Downloader *downloader;
    Source source;
    _Atomic int64_t *received_bytes; /* optional */
    atomic_bool stop;
    int blocks_held; /* this and the next are the downloader's */
    int connections;
} Transfer;
