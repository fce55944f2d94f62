/*
 * Fetches large objects in ranges, over many connections and into a fixed amount of memory. It
 * resumes what breaks, asks again for what lags, and backs off from a host that refuses.
 */
#pragma once

#include "net/channel.h"
#include "net/transfer.h"

Downloader *downloader_new(void);
/* For download_start_to_file alone. It needs no memory for blocks, so it can have many connections.
 */
Downloader *downloader_new_for_files(int connection_count);
#define FILE_BLOCK_SIZE ((int64_t)16 << 20)
/* While it yields, it keeps to two connections and leaves the network to others. */
void downloader_yield(Downloader *downloader, bool yield);
void downloader_free(Downloader *downloader);

/* Ends all of its downloads early. */
void transfer_stop(Transfer *transfer);

/* Puts the object's blocks on output in their order, and closes it when no more will come. */
Download *download_start(Transfer *transfer, const char *object, int64_t size, Channel *output);
/* The same, but each connection writes to its place in the file, and a block only says that it has.
 */
Download *download_start_to_file(Transfer *transfer, const char *object, int64_t size, int fd,
                                 Channel *output);
void download_release(Download *download, Block *block);
/*
 * Frees it, once output is closed and every block is released. Fails as the source does, or with
 * -ECANCELED if it was stopped, -ERANGE if the server mishandles ranges, or -ESTALE if the object
 * has another size than was said, or has changed.
 */
int download_finish(Download *download, Error *err);
