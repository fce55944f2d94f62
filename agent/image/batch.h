/* Pulls several images side by side, each with its retries, and says how far they have got. */
#pragma once

#include "image/pull.h"
#include "state/image_progress.h"

typedef struct BatchItem {
    const char *name; /* a full reference */
    bool pin_until_used;
    int64_t timeout_ms; /* 0 for none */
    int max_attempts;   /* 0 for as many as there is time for */
    bool is_required;   /* it has first claim to room, and a denial or its absence is waited out */
    bool has_failed;    /* it has been published as failed, and stays so until it is present */
    char *id;           /* the result, which the caller frees; NULL after a failure */
    Error error;
} BatchItem;

typedef struct BatchOptions {
    PullOptions pull; /* in a boot, progress is published, and the CNI's image is left room */
    const atomic_bool *interrupted; /* optional; a signal handler may set it */
} BatchOptions;

void batch_run(const BatchOptions *options, BatchItem *items, size_t count);
