/* What gives the document's models to every container that gets a GPU. */
#pragma once

#include "types/config.h"

void cdi_add_models(const Config *config, cJSON *edits);
/* Fails if one that is mounted has been deleted. */
int cdi_check_models(const Config *config, Error *err);
void cdi_drop_models(cJSON *edits);
