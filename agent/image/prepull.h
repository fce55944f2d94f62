/* Pulls a config's images, each by its policy, and publishes how far each has got. */
#pragma once

#include "types/config.h"

typedef enum PrepullPurpose {
    PREPULL_FOR_GATE,      /* `wait` and `require`; fails only for one that is required */
    PREPULL_IN_BACKGROUND, /* `background`, and any `require` that is still missing */
    PREPULL_FOR_PREPARE,   /* all; fails for any, and publishes nothing */
} PrepullPurpose;

int prepull_images(const Config *config, PrepullPurpose purpose, Error *err);
