/* Fetches a file from the web, from S3 or from the machine itself. */
#pragma once

#include "gpu/job.h"

/* sha256 may be NULL. Fails with -ENOENT if there is no such file, and leaves no wrong one. */
int artifact_fetch(const GpuJob *job, const char *url, const char *sha256, const char *path,
                   Error *err);
