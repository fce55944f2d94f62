/* Turns a layer's blob, which is gzip, zstd or neither, into its tar stream. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Gives the next piece, which lasts until the following call, and its size; 0 at the end. */
typedef struct ByteSource {
    size_t (*next)(void *context, const uint8_t **ret);
    void *context;
} ByteSource;

typedef struct Decoder Decoder;

/* The first piece's magic number decides the format, unless the blob is known to be plain. */
Decoder *decoder_new(ByteSource source, bool is_plain);
/* Fills ret, but for the stream's last part. Gives the size, 0 at the end, or PULL_USE_CRI. */
ssize_t decoder_read(Decoder *decoder, uint8_t *ret, size_t room, Error *err);
void decoder_free(Decoder **decoder);
#define AUTO_DECODER AUTO(decoder_free)
