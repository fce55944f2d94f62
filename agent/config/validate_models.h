/* What can only be judged of the models once every part has been merged. */
#pragma once

#include "config/merge.h"

void validate_models(Merge *merge, const Config *config);
/*
 * Warns if the volume or the link of the pool's nodes would hold the models back. volume_mib_s is 0
 * if nothing says what the volume writes.
 */
void validate_model_speed(const Config *config, int64_t volume_mib_s, const StringList *types,
                          Diagnostics *diagnostics);
