#include "image/layer/decoder.h"

#include <isa-l/igzip_lib.h>
#include <string.h>
#include <zstd.h>

#include "image/use_cri.h"

#define GZIP_TRAILER_SIZE 8

enum {
    GZIP_HEADER_CRC = 2,
    GZIP_EXTRA = 4,
    GZIP_NAME = 8,
    GZIP_COMMENT = 16
};

struct Decoder {
    ByteSource source;
    const uint8_t *input;
    size_t input_size;
    bool input_ended;
    bool in_frame; /* the stream may not end here */
    struct inflate_state *gzip;
    ZSTD_DCtx *zstd;
};

static bool has_input(Decoder *decoder)
{
    if (decoder->input_size == 0 && !decoder->input_ended) {
        decoder->input_size = decoder->source.next(decoder->source.context, &decoder->input);
        decoder->input_ended = decoder->input_size == 0;
    }
    return decoder->input_size > 0;
}

static void consume(Decoder *decoder, size_t size)
{
    decoder->input += size;
    decoder->input_size -= size;
}

/* Gives 0 past the end, which input_ended then tells. */
static unsigned next_byte(Decoder *decoder)
{
    if (!has_input(decoder))
        return 0;
    consume(decoder, 1);
    return decoder->input[-1];
}

static void skip(Decoder *decoder, size_t count)
{
    while (count-- > 0)
        (void)next_byte(decoder);
}

/* ISA-L 2.30 loses its place in a header that is split between two pieces. */
static bool skip_gzip_header(Decoder *decoder)
{
    static const uint8_t magic[] = {0x1f, 0x8b, 8};
    for (size_t i = 0; i < sizeof(magic); i++) {
        if (next_byte(decoder) != magic[i])
            return false;
    }
    unsigned flags = next_byte(decoder);
    skip(decoder, 6);
    if (flags & GZIP_EXTRA) {
        unsigned low = next_byte(decoder);
        skip(decoder, low | next_byte(decoder) << 8);
    }
    while ((flags & GZIP_NAME) && next_byte(decoder) != 0)
        continue;
    while ((flags & GZIP_COMMENT) && next_byte(decoder) != 0)
        continue;
    skip(decoder, flags & GZIP_HEADER_CRC ? 2 : 0);
    return !decoder->input_ended;
}

static ssize_t step_gzip(Decoder *decoder, uint8_t *ret, size_t room, Error *err)
{
    struct inflate_state *state = decoder->gzip;
    if (!decoder->in_frame) {
        if (!skip_gzip_header(decoder))
            return error_set(err, PULL_USE_CRI, "its gzip stream has a malformed header");
        isal_inflate_init(state);
        decoder->in_frame = true;
    }
    state->next_in = (uint8_t *)decoder->input;
    state->avail_in = (uint32_t)decoder->input_size;
    state->next_out = ret;
    state->avail_out = (uint32_t)room;
    if (isal_inflate(state) != ISAL_DECOMP_OK)
        return error_set(err, PULL_USE_CRI, "its gzip stream is malformed");
    consume(decoder, decoder->input_size - state->avail_in);

    if (state->block_state == ISAL_BLOCK_FINISH) {
        /* The diff ID makes the trailer's CRC needless. ISA-L has read ahead into it. */
        skip(decoder, GZIP_TRAILER_SIZE - (size_t)state->read_in_length / 8);
        decoder->in_frame = false;
    }
    return (ssize_t)(room - state->avail_out);
}

static ssize_t step_zstd(Decoder *decoder, uint8_t *ret, size_t room, Error *err)
{
    ZSTD_inBuffer input = {decoder->input, decoder->input_size, 0};
    ZSTD_outBuffer output = {ret, room, 0};
    size_t left = ZSTD_decompressStream(decoder->zstd, &output, &input);
    if (ZSTD_isError(left))
        return error_set(err, PULL_USE_CRI, "its zstd stream: %s", ZSTD_getErrorName(left));
    consume(decoder, input.pos);
    decoder->in_frame = left != 0;
    return (ssize_t)output.pos;
}

static ssize_t step_plain(Decoder *decoder, uint8_t *ret, size_t room)
{
    size_t size = decoder->input_size < room ? decoder->input_size : room;
    memcpy(ret, decoder->input, size);
    consume(decoder, size);
    return (ssize_t)size;
}

static bool starts_zstd(const uint8_t *data)
{
    bool is_skippable = (data[0] & 0xf0) == 0x50 && memcmp(data + 1, "\x2a\x4d\x18", 3) == 0;
    return is_skippable || memcmp(data, "\x28\xb5\x2f\xfd", 4) == 0;
}

Decoder *decoder_new(ByteSource source, bool is_plain)
{
    Decoder *decoder = xcalloc(1, sizeof(*decoder));
    decoder->source = source;
    if (is_plain || !has_input(decoder) || decoder->input_size < 4)
        return decoder;
    if (memcmp(decoder->input, "\x1f\x8b\x08", 3) == 0) {
        decoder->gzip = xmalloc(sizeof(*decoder->gzip));
    } else if (starts_zstd(decoder->input)) {
        decoder->zstd = ZSTD_createDCtx();
        if (!decoder->zstd)
            abort();
    }
    return decoder;
}

ssize_t decoder_read(Decoder *decoder, uint8_t *ret, size_t room, Error *err)
{
    size_t filled = 0;
    while (filled < room && (has_input(decoder) || decoder->in_frame)) {
        bool was_last_try = decoder->input_ended;
        ssize_t size = decoder->gzip   ? step_gzip(decoder, ret + filled, room - filled, err)
                       : decoder->zstd ? step_zstd(decoder, ret + filled, room - filled, err)
                                       : step_plain(decoder, ret + filled, room - filled);
        if (size < 0)
            return size;
        if (size == 0 && was_last_try && decoder->in_frame)
            return error_set(err, PULL_USE_CRI, "its compressed stream ends early");
        filled += (size_t)size;
    }
    return (ssize_t)filled;
}

void decoder_free(Decoder **decoder)
{
    if (!*decoder)
        return;
    free((*decoder)->gzip);
    ZSTD_freeDCtx((*decoder)->zstd);
    free(TAKE(*decoder));
}
