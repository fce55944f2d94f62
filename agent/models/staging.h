/* Where a model's files gather until all are there. Only its owner can enter it. */
#pragma once

#include "models/listing.h"

typedef struct Staging {
    const char *path; /* that the model is to have */
    bool is_by_hand;
    char *root;
    char *files;
    int lock_fd;
    int journal_fd;
} Staging;

/* Waits for any other fetch to that path. Close it also if this fails. */
int staging_open(Staging *ret, const char *path, bool is_by_hand, int64_t deadline_ms, Error *err);
/* Marks the files that have been finished, and removes all others. Returns how many it has kept. */
int staging_resume(const Staging *staging, Listing *listing, Error *err);
/* Returns a descriptor for reading and writing. */
int staging_open_file(const Staging *staging, const ModelFile *file, Error *err);
/* Not synced: whoever resumes compares the file with this CRC. */
int staging_note_finished(const Staging *staging, const ModelFile *file, uint64_t crc, Error *err);
/* Syncs the files, and gives them the model's path in one step. */
int staging_commit(const Staging *staging, const Listing *listing, Error *err);
void staging_discard(const Staging *staging);
void staging_close(Staging *staging);
