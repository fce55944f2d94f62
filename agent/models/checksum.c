#include "models/checksum.h"

#include <errno.h>
#include <inttypes.h>
#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/codec.h"
#include "base/crc64.h"

#define READ_SIZE (128 << 10)

static const char *const names[] = {"none",     "crc64nvme", "crc32",     "crc32c",
                                    "sha1",     "sha256",    "sha512",    "md5",
                                    "xxhash64", "xxhash3",   "xxhash128", "sha1"};

typedef struct Hasher {
    Algorithm algorithm;
    uint64_t crc;
    EVP_MD_CTX *digest;
    XXH64_state_t *xxh64;
    XXH3_state_t *xxh3;
} Hasher;

struct Verifier {
    const Checksum *checksum;
    int fd;
    int64_t size;
    int64_t offset;
    size_t part;
    int64_t part_end;
    Hasher content;
    Buffer part_sums;
};

const char *algorithm_name(Algorithm algorithm)
{
    return names[algorithm];
}

static Hasher hasher_new(Algorithm algorithm)
{
    Hasher hasher = {.algorithm = algorithm};
    if (algorithm == ALGORITHM_XXHASH64) {
        (void)XXH64_reset(hasher.xxh64 = XXH64_createState(), 0);
    } else if (algorithm == ALGORITHM_XXHASH3 || algorithm == ALGORITHM_XXHASH128) {
        (void)XXH3_64bits_reset(hasher.xxh3 = XXH3_createState());
    } else if (algorithm > ALGORITHM_CRC32C) {
        /* This is no use for security, so FIPS mode must not refuse MD5. */
        EVP_MD *kind = EVP_MD_fetch(NULL, names[algorithm], "-fips");
        if (!EVP_DigestInit_ex(hasher.digest = EVP_MD_CTX_new(), kind, NULL))
            abort();
        EVP_MD_free(kind);
    }
    return hasher;
}

static void hasher_add(Hasher *hasher, const void *data, size_t size)
{
    if (hasher->digest)
        (void)EVP_DigestUpdate(hasher->digest, data, size);
    else if (hasher->xxh64)
        (void)XXH64_update(hasher->xxh64, data, size);
    else if (hasher->xxh3)
        (void)XXH3_64bits_update(hasher->xxh3, data, size);
    else if (hasher->algorithm == ALGORITHM_CRC32)
        hasher->crc = crc32_gzip_refl((uint32_t)hasher->crc, data, size);
    else if (hasher->algorithm == ALGORITHM_CRC32C)
        hasher->crc = ~crc32_iscsi((unsigned char *)data, (int)size, ~(uint32_t)hasher->crc);
    else
        hasher->crc = crc64_add(hasher->crc, data, size);
}

static void add_big_endian(Buffer *buffer, uint64_t number, int size)
{
    while (size-- > 0)
        buffer_add_char(buffer, (char)(number >> 8 * size));
}

static void hasher_clear(Hasher *hasher)
{
    EVP_MD_CTX_free(TAKE(hasher->digest));
    (void)XXH64_freeState(TAKE(hasher->xxh64));
    (void)XXH3_freeState(TAKE(hasher->xxh3));
}

/* Appends the sum to ret, and begins anew. */
static void hasher_finish(Hasher *hasher, Buffer *ret)
{
    if (hasher->digest) {
        uint8_t sum[EVP_MAX_MD_SIZE];
        unsigned size = 0;
        (void)EVP_DigestFinal_ex(hasher->digest, sum, &size);
        buffer_append(ret, sum, size);
    } else if (hasher->xxh64) {
        add_big_endian(ret, XXH64_digest(hasher->xxh64), 8);
    } else if (hasher->algorithm == ALGORITHM_XXHASH3) {
        add_big_endian(ret, XXH3_64bits_digest(hasher->xxh3), 8);
    } else if (hasher->xxh3) {
        XXH128_hash_t sum = XXH3_128bits_digest(hasher->xxh3);
        add_big_endian(ret, sum.high64, 8);
        add_big_endian(ret, sum.low64, 8);
    } else {
        add_big_endian(ret, hasher->crc, hasher->algorithm == ALGORITHM_CRC64NVME ? 8 : 4);
    }
    hasher_clear(hasher);
    *hasher = hasher_new(hasher->algorithm);
}

static void begin_part(Verifier *verifier)
{
    const Checksum *checksum = verifier->checksum;
    verifier->part_end = verifier->part + 1 < checksum->part_count
                             ? verifier->offset + MIN(verifier->size - verifier->offset,
                                                      checksum->part_sizes[verifier->part])
                             : verifier->size;
    verifier->part++;
}

Verifier *verifier_new(const Checksum *checksum, int fd, int64_t size)
{
    Verifier *verifier = xmalloc(sizeof(Verifier));
    *verifier = (Verifier){checksum, fd, size, .content = hasher_new(checksum->algorithm)};
    begin_part(verifier);
    if (checksum->algorithm == ALGORITHM_GIT) {
        AUTO_FREE char *header = xasprintf("blob %" PRId64, size);
        hasher_add(&verifier->content, header, strlen(header) + 1);
    }
    return verifier;
}

int verifier_read_to(Verifier *verifier, int64_t offset)
{
    AUTO_FREE uint8_t *data = xmalloc(READ_SIZE);
    for (;;) {
        while (verifier->offset == verifier->part_end &&
               verifier->part < verifier->checksum->part_count) {
            hasher_finish(&verifier->content, &verifier->part_sums);
            begin_part(verifier);
        }
        size_t wanted = (size_t)MIN(READ_SIZE, MIN(offset, verifier->part_end) - verifier->offset);
        if (wanted == 0)
            return 0;
        ssize_t size = TEMP_FAILURE_RETRY(pread(verifier->fd, data, wanted, verifier->offset));
        if (size <= 0)
            return size < 0 ? -errno : -ENODATA;
        hasher_add(&verifier->content, data, (size_t)size);
        verifier->offset += size;
    }
}

int verifier_finish(Verifier *verifier)
{
    AUTO_BUFFER Buffer sum = {0};
    char hex[CHECKSUM_HEX_SIZE];
    int r = verifier_read_to(verifier, verifier->size);
    if (verifier->checksum->part_count > 0) {
        hasher_finish(&verifier->content, &verifier->part_sums);
        hasher_add(&verifier->content, verifier->part_sums.data, verifier->part_sums.size);
    }
    hasher_finish(&verifier->content, &sum);
    hex_encode(sum.data, sum.size, hex);
    r = r < 0 ? r : text_equal(hex, verifier->checksum->hex);
    verifier_free(verifier);
    return r;
}

void verifier_free(Verifier *verifier)
{
    if (!verifier)
        return;
    hasher_clear(&verifier->content);
    buffer_clear(&verifier->part_sums);
    free(verifier);
}

Checksum checksum_of_crc64(uint64_t crc)
{
    Checksum checksum = {.algorithm = ALGORITHM_CRC64NVME};
    snprintf(checksum.hex, sizeof(checksum.hex), "%016" PRIx64, crc);
    return checksum;
}
