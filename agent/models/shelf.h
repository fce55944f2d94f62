/*
 * Models on the disk. Beside the directory NAME stand its record, and the directories of a fetch
 * under way and of earlier versions. Their names are ".NAME" and a suffix.
 */
#pragma once

#include "models/listing.h"

#define RECORD_SUFFIX ".gpuboot.json"
#define PARTIAL_SUFFIX ".gpuboot-partial"
/* In that directory, unless the fetch is one by hand. */
#define PARTIAL_BOOT_MARK "by-boot"
#define RETIRED_SUFFIX ".gpuboot-old-"

typedef enum ShelfState {
    SHELF_EMPTY,
    SHELF_WHOLE,
    SHELF_OUTDATED, /* gpuboot has put another model there, or files of this one have gone */
    SHELF_FOREIGN,
} ShelfState;

typedef struct Shelf {
    ShelfState state;
    bool is_by_hand; /* so a boot never removes it */
    char listing[SHA256_HEX_SIZE];
} Shelf;

/* What is at path. With a NULL model, nothing counts as whole. */
Shelf shelf_look(const char *path, const ModelConfig *model);
int shelf_write_record(const char *path, const Listing *listing, bool is_by_hand, Error *err);
/* Moves the directory aside, where containers that have it keep it, and removes its record. */
int shelf_retire(const char *path, Error *err);
/* The caller frees it. */
char *shelf_companion(const char *path, const char *suffix);
