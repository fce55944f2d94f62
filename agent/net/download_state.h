/* The downloader's books: who holds which block. Its lock covers all of them. */
#pragma once

#include "net/channel.h"
#include "net/pace.h"
#include "net/transfer.h"

typedef struct Range {
    Block block; /* first, so that a block leads to its range */
    size_t filled;
    Retry retry;
    int64_t due_ms;
    int times_lagged;
} Range;

typedef struct HostPace {
    char *name;
    Pace pace;
    struct HostPace *next;
} HostPace;

struct Download {
    Transfer *transfer;
    char *object;
    int64_t size;
    Channel *output;
    int fd; /* of the file that takes the bytes, or -1 if the blocks do */
    pthread_mutex_t
        write_lock; /* the kernel lets one thread write at a time, and has the rest spin */
    size_t place;
    Pace *pace;     /* of that place's host */
    char *location; /* where that host's redirect led, which saves a request for each range */
    char *etag;
    bool has_ranges;
    bool was_resumed;
    int64_t assigned;  /* bytes that have a block */
    int64_t delivered; /* bytes that output has got */
    Block *unfinished; /* blocks that wait for a connection, in order */
    Block *early;      /* whole blocks that wait for one before them, in order */
    int blocks_held;
    int connections;
    Error error;
    Download *next;
};

typedef struct Worker {
    Downloader *downloader;
    pthread_t thread;
    bool is_running;
    bool needs_joining;
} Worker;

struct Downloader {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t has_spare; /* for streams, which wait in the middle of a reply */
    Download *downloads;
    HostPace *hosts;
    uint8_t *memory; /* of the blocks; NULL in one for files */
    size_t block_size;
    Range *ranges;
    Block *spare;
    int spare_count;
    Worker *workers;
    int connection_count; /* the most, each with a worker */
    int worker_count;
    int busy_count;
    int niceness;
    bool yielding;
    bool closing;
};

/* All of these are called with the lock held. */

bool download_is_over(const Download *download);
void download_turn_to(Download *download, size_t place);
Range *download_assign_range(Download *download);
void download_give_back(Download *download, Block *block);
void download_deliver(Download *download, Block *block);
void download_put_off(Download *download, Range *range);
void download_close_if_ended(Download *download);
Block *blocks_take_first(Block **list);
