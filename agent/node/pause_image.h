/* The image that holds each pod's sandbox. */
#pragma once

#include "model/config.h"
#include "model/facts.h"

/* The one baked into the machine image, or else EKS's own in ECR. The caller frees it. */
char *pause_image_name(const Config *config, const Facts *facts);
