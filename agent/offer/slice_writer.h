/*
 * The only writer of the node's ResourceSlice. A thread of its own watches the slice and keeps it
 * as it was last wished, whoever deletes or changes it.
 */
#pragma once

#include "kube/client.h"

typedef struct SliceWriter SliceWriter;

typedef struct SliceWish {
    cJSON *devices; /* NULL for no slice */
    bool must_share;
    /* NULL while none may be made. One that is there is then still kept right. */
    char *node_uid;
} SliceWish;

typedef struct SliceProgress {
    bool as_wished;
    bool is_published;
    bool lacks_shares; /* the cluster cannot share a device between claims */
    bool has_rival;    /* another driver has made a slice of this node's GPUs */
    Error obstacle;
} SliceProgress;

/* It lasts as long as the process. change_fd is signalled when its progress has changed. */
int slice_writer_start(int change_fd, SliceWriter **ret, Error *err);
/* Returns at once. target must be known. */
SliceProgress slice_writer_wish(SliceWriter *writer, const KubeTarget *target,
                                const SliceWish *wish);
