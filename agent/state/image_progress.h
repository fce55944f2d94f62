/* Each image's state in this boot: what the pullers publish, and what `serve` makes of it. */
#pragma once

#include "state/gate.h"

typedef enum ImageState {
    IMAGE_PENDING,
    IMAGE_PULLING,
    IMAGE_PRESENT,
    IMAGE_FAILED, /* for a `require` image, only once its timeout has passed */
} ImageState;

typedef struct ImageProgress {
    char *name;
    ImageState state;
    int64_t done_bytes;
    int64_t total_bytes; /* 0 if unknown, as in a pull through the CRI */
    int64_t bytes_per_second;
    char *cuda_needed; /* the version in a present image's NVIDIA_REQUIRE_CUDA, or NULL */
    Error error;       /* why it failed, or why the last attempt did; code 0 if none has */
} ImageProgress;

typedef struct ImageProgressList {
    ImageProgress *items;
    size_t count;
} ImageProgressList;

/*
 * Replaces this image's record, and reports to the gate. With a NULL progress it only reports. Any
 * thread or process may call.
 */
int image_progress_publish(const Config *config, const ImageProgress *progress, Error *err);
/* Empty before anything has been published. */
void image_progress_read(ImageProgressList *ret);
/* NULL if the image has no record yet. */
const ImageProgress *image_progress_find(const ImageProgressList *list, const char *name);
void image_progress_clear(ImageProgressList *list);
#define AUTO_IMAGE_PROGRESS AUTO(image_progress_clear)

/* "1.2 GB of 4.0 GB, 310 MB/s, 9 s left". The caller frees these two. */
char *image_progress_figures(const ImageProgress *progress);
char *image_size_text(int64_t bytes);

/*
 * How the images hold the gate. Appends a line for the Node's condition: the pulls that hold it,
 * and every image that has failed. It is empty if there are neither.
 */
HoldState image_progress_hold(const Config *config, const ImageProgressList *list,
                              Buffer *ret_message);
