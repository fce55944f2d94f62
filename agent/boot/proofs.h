/* What the gpus step and the steps after it agree on. */
#pragma once

#include "boot/context.h"

/* No GPU of this instance has been offered yet. */
bool boot_gpus_are_unproven(const Boot *boot);
/* Keeps GPUs that are about to be published from pods, until the container and the checks have
 * passed. */
int proofs_announce(const Boot *boot, Error *err);
