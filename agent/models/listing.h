/* The files of one version of a model: those of a store's listing that its globs select. No I/O. */
#pragma once

#include "base/codec.h"
#include "types/model.h"

#define MODEL_FILE_LIMIT 100000

typedef struct ModelFile {
    char *path;    /* relative, and safe to put below a directory */
    char *version; /* the store's name for this content */
    int64_t size;
    bool is_finished; /* by an earlier fetch, with this CRC-64/NVME */
    uint64_t crc;
} ModelFile;

typedef struct Listing {
    const ModelConfig *model;
    ModelFile *files;
    size_t count;
    int64_t bytes;
    size_t listed;                /* selected or not */
    StringList matched;           /* the globs that have matched a file */
    char digest[SHA256_HEX_SIZE]; /* of every file's path, version and size */
} Listing;

/* Leaves out a file that is not selected, and refuses a path that is unsafe. */
int listing_add(Listing *listing, const char *path, const char *version, int64_t size, Error *err);
/* Sorts by path. Fails if there is no file, or if two cannot both be in a directory. */
int listing_finish(Listing *listing, Error *err);
/* After that. NULL if there is no such file. */
ModelFile *listing_find(const Listing *listing, const char *path);
void listing_warn_of_idle_globs(const Listing *listing);
void listing_clear(Listing *listing);
#define AUTO_LISTING AUTO(listing_clear)

void model_file_digest(const ModelFile *file, char ret[SHA256_HEX_SIZE]);
