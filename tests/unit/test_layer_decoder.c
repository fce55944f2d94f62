#include "unit.h"

#include <zlib.h>
#include <zstd.h>

#include "image/layer/decoder.h"
#include "image/use_cri.h"

typedef struct Pieces {
    const Buffer *blob;
    size_t at;
    uint64_t *seed;
    uint8_t *piece; /* a copy, so that the sanitizer sees a read past its end */
} Pieces;

static size_t next_piece(void *context, const uint8_t **ret)
{
    Pieces *pieces = context;
    size_t size = (pieces->at == 0 ? 4 : 1) +
                  random_below(pieces->seed, random_below(pieces->seed, 3) ? 9 : 5000);
    if (size > pieces->blob->size - pieces->at)
        size = pieces->blob->size - pieces->at;
    free(pieces->piece);
    *ret = pieces->piece = memcpy(xmalloc(size), buffer_text(pieces->blob) + pieces->at, size);
    pieces->at += size;
    return size;
}

static int decode(const Buffer *blob, bool is_plain, uint64_t *seed, Buffer *ret)
{
    Pieces pieces = {blob, .seed = seed};
    AUTO_DECODER Decoder *decoder = decoder_new((ByteSource){next_piece, &pieces}, is_plain);
    Error err = {0};
    uint8_t output[3000];
    ssize_t size;
    while ((size = decoder_read(decoder, output, 1 + random_below(seed, sizeof(output)), &err)) > 0)
        buffer_append(ret, output, (size_t)size);
    free(pieces.piece);
    return (int)size;
}

static void add_gzip(const Buffer *plain, uint64_t *seed, Buffer *blob)
{
    uint8_t packed[1 << 16];
    gz_header header = {.extra_len = 300, .hcrc = (int)random_below(seed, 2)};
    uint8_t extra[300] = {1};
    header.extra = random_below(seed, 2) ? extra : NULL;
    header.name = random_below(seed, 2) ? (uint8_t *)"layer.tar" : NULL;
    header.comment = random_below(seed, 2) ? (uint8_t *)"" : NULL;
    z_stream stream = {(uint8_t *)plain->data, (uInt)plain->size, .next_out = packed,
                       .avail_out = sizeof(packed)};
    assert_int_equal(deflateInit2(&stream, (int)random_below(seed, 10), Z_DEFLATED, 31, 8, 0),
                     Z_OK);
    assert_int_equal(deflateSetHeader(&stream, &header), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_append(blob, packed, stream.total_out);
    deflateEnd(&stream);
}

static void add_zstd(const Buffer *plain, uint64_t *seed, Buffer *blob)
{
    uint8_t packed[1 << 16];
    if (random_below(seed, 4) == 0)
        buffer_append(blob, "\x50\x2a\x4d\x18\2\0\0\0no", 10);
    buffer_append(blob, packed, ZSTD_compress(packed, sizeof(packed), plain->data, plain->size, 1));
}

static void make_blob(uint64_t *seed, uint32_t parts, Buffer *ret_plain, Buffer *ret_blob)
{
    bool is_gzip = random_below(seed, 3) > 0;
    while (parts-- > 0) {
        AUTO_BUFFER Buffer part = {0};
        uint32_t size = random_below(seed, random_below(seed, 3) ? 50 : 50000);
        uint32_t alphabet = 1 + random_below(seed, 256);
        while (part.size < size)
            buffer_add_char(&part, (char)random_below(seed, alphabet));
        (is_gzip ? add_gzip : add_zstd)(&part, seed, ret_blob);
        buffer_append(ret_plain, buffer_text(&part), part.size);
    }
}

static void any_split_of_any_members_gives_the_content(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = round;
        AUTO_BUFFER Buffer plain = {0}, blob = {0}, decoded = {0};
        make_blob(&seed, 1 + random_below(&seed, 4), &plain, &blob);
        assert_int_equal(decode(&blob, false, &seed, &decoded), 0);
        assert_int_equal(decoded.size, plain.size);
        assert_memory_equal(buffer_text(&decoded), buffer_text(&plain), plain.size);
    }
}

static void a_damaged_or_cut_stream_comes_to_an_end(void **state)
{
    int refused = 0;
    (void)state;
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = round;
        AUTO_BUFFER Buffer plain = {0}, blob = {0}, decoded = {0};
        make_blob(&seed, 2, &plain, &blob);
        uint32_t at = 4 + random_below(&seed, (uint32_t)blob.size - 4);
        if (round % 2)
            blob.size = at;
        else
            blob.data[at] ^= 0x55;
        int r = decode(&blob, false, &seed, &decoded);
        assert_true(r == 0 || r == PULL_USE_CRI);
        refused += r < 0;
    }
    assert_true(refused > 200);
}

static void a_plain_layer_is_passed_on_whatever_it_starts_with(void **state)
{
    uint64_t seed = 1;
    AUTO_BUFFER Buffer blob = {0}, decoded = {0};
    (void)state;
    buffer_add(&blob, "\x1f\x8b\x08 is this file's name");
    assert_int_equal(decode(&blob, true, &seed, &decoded), 0);
    assert_string_equal(decoded.data, blob.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_of_any_members_gives_the_content),
        cmocka_unit_test(a_damaged_or_cut_stream_comes_to_an_end),
        cmocka_unit_test(a_plain_layer_is_passed_on_whatever_it_starts_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
