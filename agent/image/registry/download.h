/* Fetches blobs in ranges, over many connections and into a fixed amount of memory. */
#pragma once

#include "image/channel.h"
#include "image/registry/registry.h"

/* The connections and the memory, which all of a process's pulls share. */
typedef struct Downloader Downloader;
typedef struct Download Download;

Downloader *downloader_new(void);
/* While it yields, it keeps to two connections and leaves the network to others. */
void downloader_yield(Downloader *downloader, bool yield);
void downloader_free(Downloader *downloader);

/* What the downloads of one image have in common. */
typedef struct Transfer {
    Downloader *downloader;
    Registry *registry;
    _Atomic int64_t *received_bytes;
    atomic_bool stop;
} Transfer;

/* Ends all of its downloads early. */
void transfer_stop(Transfer *transfer);

/* Puts the blob's blocks on output in their order, and closes it when no more will come. */
Download *download_start(Transfer *transfer, const char *digest, int64_t size, Channel *output);
void download_release(Download *download, Block *block);
/* Frees it, once output is closed and every block is released. -ECANCELED if it was stopped. */
int download_finish(Download *download, Error *err);
