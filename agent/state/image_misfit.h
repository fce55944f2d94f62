/* An image that has not fitted in this boot, and how much room it had. */
#pragma once

#include "base/error.h"

/* What a volume has to spare. */
typedef struct Room {
    int64_t bytes;
    int64_t inodes;
} Room;

typedef struct ImageMisfit {
    Room room;
    Error error;
} ImageMisfit;

/* Two pulls of one image would take each other's room. Gives the descriptor that holds the lock. */
int image_misfit_lock(const char *name, int64_t deadline_ms, Error *err);
/* Returns false if the image has no record. */
bool image_misfit_read(const char *name, ImageMisfit *ret);
int image_misfit_save(const char *name, const ImageMisfit *misfit, Error *err);
void image_misfit_forget(const char *name);
