/* Where the node keeps its models, and the unit that fetches them. */
#pragma once

#include "types/config.h"

#define MODELS_UNIT "gpuboot-models.service"

/* Once the disks are mounted. The caller frees it. */
char *model_directory_of(const Config *config);
/* Returns 1 if the unit is new, or has been for other models. */
int model_service_write(const Config *config, const char *gpuboot_path, Error *err);
/* Stops the unit and removes it. Containers keep the models that they have. */
int model_service_remove(int64_t deadline_ms, Error *err);
