/* Brings the files of a listing into the staging directory, many at once, and checks each. */
#pragma once

#include "models/staging.h"
#include "models/store.h"

typedef struct FileFetch {
    ModelStore *store;
    const Staging *staging;
    Downloader *downloader;
    int connection_count;
    _Atomic int64_t *done_bytes;
} FileFetch;

/* The first failure stops the rest. A file that is damaged twice fails with -EBADMSG. */
int files_fetch(const FileFetch *fetch, const Listing *listing, Error *err);
