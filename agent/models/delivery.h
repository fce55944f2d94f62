/* What the CDI spec names on the host for each model: its mount point, and its mark. */
#pragma once

#include "state/progress.h"

/*
 * Mounts the model at path if it is present, and lets containers start if they need not wait for
 * it. For the host's mount namespace only.
 */
int delivery_settle(const ModelConfig *model, const char *path, ProgressState state, Error *err);
