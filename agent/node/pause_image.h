/* The image that holds each pod's sandbox. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

/* The one baked into the machine image, or else EKS's own in ECR. The caller frees it. */
char *pause_image_name(const Config *config, const Facts *facts);
