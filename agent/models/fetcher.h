/* Fetches models side by side on one downloader, with retries, and measures their progress. */
#pragma once

#include <pthread.h>

#include "models/fetch.h"
#include "state/progress.h"

typedef struct FetchJob {
    const ModelConfig *model;
    char *path;
    int64_t timeout_ms; /* it tries again until then; with 0, only if the model has changed */
    bool is_awaited;    /* so is a model that is missing or denied, which somebody may yet mend */
    Progress progress;  /* as of the last fetcher_wait */
    /* The rest is the fetcher's. */
    struct Fetcher *fetcher;
    struct FetchJob *next;
    pthread_t thread;
    FetchMeter meter;
    int64_t start_ms;
    int64_t measured_ms;
    int64_t logged_ms;
    Error error; /* this and the next are under the lock */
    bool has_ended;
} FetchJob;

typedef struct Fetcher {
    FetchSetting setting;
    FetchJob *running;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Fetcher;

/* config is NULL for a fetch by hand, and region if none is known. */
void fetcher_open(Fetcher *ret, const Config *config, const char *region);
void fetcher_start(Fetcher *fetcher, FetchJob *job);
/* Waits a moment, or until a job ends, and updates the jobs. Returns whether any is still running.
 */
bool fetcher_wait(Fetcher *fetcher);
/* Once none is. */
void fetcher_close(Fetcher *fetcher);
