/* A support bundle: a .tar.gz of the logs and files that explain a boot, with secrets removed. */
#pragma once

#include "types/config.h"

/* config has no document if there is no plan. findings goes in as doctor.json. */
int bundle_write(const char *path, const Config *config, const cJSON *findings, Error *err);
