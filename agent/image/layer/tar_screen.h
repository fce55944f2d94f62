/*
 * libarchive reads more of the tar format than Go does, and some of it otherwise. This stands
 * before it: it hides the PAX records that containerd ignores, and ends the stream at any header of
 * which the two could make different files.
 */
#pragma once

#include "base/text.h"
#include "image/layer/decoder.h"

typedef struct TarScreen {
    ByteSource source;
    const uint8_t *input;
    size_t input_size;
    uint64_t content_left; /* of the last entry, with its padding */
    Buffer headers;
    Error error; /* PULL_USE_CRI, if it has ended the stream */
} TarScreen;

/* As ByteSource's function. */
size_t tar_screen_next(TarScreen *screen, const uint8_t **ret);
void tar_screen_clear(TarScreen *screen);
