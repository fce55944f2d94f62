/* How far an image or a model has got in this boot, and what that means for the gate. */
#pragma once

#include "state/gate.h"

typedef enum ProgressState {
    PROGRESS_PENDING,
    PROGRESS_UNDER_WAY,
    PROGRESS_PRESENT,
    PROGRESS_FAILED, /* for one that is required, only once its timeout has passed */
} ProgressState;

typedef struct Progress {
    char *name;
    ProgressState state;
    int64_t done_bytes;
    int64_t total_bytes; /* 0 if unknown, as in a pull through the CRI */
    int64_t bytes_per_second;
    char *cuda_needed; /* the version in a present image's NVIDIA_REQUIRE_CUDA, or NULL */
    Error error;       /* why it failed, or why the last attempt did; code 0 if none has */
} Progress;

typedef struct ProgressList {
    Progress *items;
    size_t count;
} ProgressList;

/* Replaces its record in the file, which has them all under that key. The caller holds a lock. */
int progress_save(const char *path, const char *key, const Progress *progress, Error *err);
/* Empty before anything has been saved. */
void progress_load(const char *path, const char *key, ProgressList *ret);
/* NULL if there is no record of it yet. */
const Progress *progress_find(const ProgressList *list, const char *name);
void progress_clear(ProgressList *list);
#define AUTO_PROGRESS AUTO(progress_clear)

/* Takes a new count of the bytes into the rate. The last was at last_ms. */
void progress_measure(Progress *progress, int64_t done_bytes, int64_t start_ms, int64_t last_ms,
                      int64_t now_ms);
/* "1.2 GB of 4.0 GB, 310 MB/s, 9 s left". The caller frees these two. */
char *progress_figures(const Progress *progress);
char *progress_size_text(int64_t bytes);

/* What some images or models add up to. */
typedef struct ProgressSum {
    const char *noun; /* "Image" */
    const char *verb; /* "Pulling" */
    HoldState state;  /* HOLD_RELEASED to begin with */
    Buffer line; /* for the Node's condition: those that hold the gate, and all that have failed */
} ProgressSum;

/* progress is NULL for one that is pending. */
void progress_add_up(ProgressSum *sum, const char *name, Policy policy, const Progress *progress);
