/* What a store says that a file's checksum is, and the check of a file against that. */
#pragma once

#include "base/text.h"

typedef enum Algorithm {
    ALGORITHM_NONE,
    ALGORITHM_CRC64NVME,
    ALGORITHM_CRC32,
    ALGORITHM_CRC32C,
    ALGORITHM_SHA1,
    ALGORITHM_SHA256,
    ALGORITHM_SHA512,
    ALGORITHM_MD5,
    ALGORITHM_XXHASH64,
    ALGORITHM_XXHASH3,
    ALGORITHM_XXHASH128,
    ALGORITHM_GIT, /* SHA-1 with git's header for a blob */
} Algorithm;

/* As in S3's headers. */
const char *algorithm_name(Algorithm algorithm);

#define CHECKSUM_HEX_SIZE 129

typedef struct Checksum {
    Algorithm algorithm;
    char hex[CHECKSUM_HEX_SIZE];
    size_t part_count;   /* 0 unless it is a checksum of the parts' checksums */
    int64_t *part_sizes; /* the last part has the rest of the file */
} Checksum;

/* Reads a file as its beginning grows, while the pages are still in memory. */
typedef struct Verifier Verifier;

Verifier *verifier_new(const Checksum *checksum, int fd, int64_t size);
/* Returns 0 or a negative errno. */
int verifier_read_to(Verifier *verifier, int64_t offset);
/* Reads the rest and frees it. Returns 1 if the file matches, 0 if not, or a negative errno. */
int verifier_finish(Verifier *verifier);
/* Takes NULL. */
void verifier_free(Verifier *verifier);

Checksum checksum_of_crc64(uint64_t crc);
