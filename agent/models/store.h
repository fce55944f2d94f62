/* Where a model comes from. Any number of threads may fetch files from one store. */
#pragma once

#include "models/checksum.h"
#include "models/listing.h"
#include "net/transfer.h"

#define CHANGED_MODEL_FIX "let the upload end, and give each version of a model a prefix of its own"

typedef struct ModelStore ModelStore;

/* One file on its way. */
typedef struct RemoteFile {
    ModelStore *store;
    const ModelFile *file;
    CURL *handle; /* for questions about it */
    const atomic_bool *stop;
    Checksum checksum;
    bool checksum_comes_with_content;
} RemoteFile;

struct ModelStore {
    /* Adds each file to the listing. */
    int (*list)(ModelStore *store, Listing *listing, Error *err);
    /* Sets the checksum, and the source for the downloader, whose context is remote. */
    int (*open_file)(RemoteFile *remote, Source *ret, Error *err);
    /* open_file takes all parts for as large as the first. This asks for the size of each. */
    int (*measure_parts)(RemoteFile *remote, Error *err);
    void (*free)(ModelStore *store);
    bool may_change; /* a second listing can differ from the first */
};

/* A file that is no longer as it was listed fails with -ESTALE. */
ModelStore *store_for_s3(const ModelSource *source, const char *region, int64_t deadline_ms);
/* token may be NULL. token_place says where the user gives one. */
ModelStore *store_for_hub(const ModelSource *source, const char *token, const char *token_place,
                          int64_t deadline_ms);
