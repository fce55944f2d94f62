/* What `gpuboot gpu-load` does, in a child: the checks that put GPUs to work. */
#pragma once

#include "gpu/cuda.h"
#include "state/gpu_results.h"

/* Both fail only if they cannot begin, as cuda_open does. */

/* memory and then compute, on one GPU or MIG device, for about 50 seconds. */
int load_device(const char *uuid, CheckResults *ret, Error *err);
/* host-copy and peer-copy, one GPU at a time, since they share the bus. ret has one for each. */
int load_copies(const StringList *uuids, CheckResults *ret, Error *err);

/* A check that could not run has found no wrong result, so it only warns. */
void load_warn_of(const Error *failure, CheckResult *result);
