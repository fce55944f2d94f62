/*
 * Fetches large objects in ranges, over many connections and into a fixed amount of memory. It
 * resumes what breaks, asks again for what lags, and backs off from a host that refuses.
 */
#pragma once

#include "net/channel.h"
#include "net/transfer.h"

Downloader *downloader_new(void);
/* While it yields, it keeps to two connections and leaves the network to others. */
void downloader_yield(Downloader *downloader, bool yield);
void downloader_free(Downloader *downloader);

/* Ends all of its downloads early. */
void transfer_stop(Transfer *transfer);

/* Puts the object's blocks on output in their order, and closes it when no more will come. */
Download *download_start(Transfer *transfer, const char *object, int64_t size, Channel *output);
void download_release(Download *download, Block *block);
/*
 * Frees it, once output is closed and every block is released. Fails as the source does, or with
 * -ECANCELED if it was stopped, -ERANGE if the server mishandles ranges, or -ESTALE if the object
 * has another size than was said, or has changed.
 */
int download_finish(Download *download, Error *err);
