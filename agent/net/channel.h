/* A queue of blocks between two threads. The number of blocks that exist is its only bound. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Block {
    uint8_t *data;
    size_t size;
    int64_t offset; /* in its blob, for a downloaded block */
    struct Block *next;
    uint64_t crc; /* CRC-64/NVME, for a block that has gone to a file and has no data */
} Block;

/* Zeroed is empty and open. */
typedef struct Channel {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Block *first;
    Block *last;
    bool closed;
} Channel;

void channel_put(Channel *channel, Block *block);
/* Waits for a block. Gives NULL once the channel is closed and empty. */
Block *channel_take(Channel *channel);
void channel_close(Channel *channel);
