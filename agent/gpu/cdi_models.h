/* What gives the document's models to every container that gets a GPU. */
#pragma once

#include "types/config.h"

void cdi_add_models(const Config *config, cJSON *edits);
