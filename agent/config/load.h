/* Bytes in, one validated Config out. Opens no file and no socket. */
#pragma once

#include "config/load_options.h"
#include "types/config.h"
#include "types/diagnostics.h"

/* The most bytes that one source may hold. */
#define CONFIG_INPUT_LIMIT ((size_t)1 << 20)
#define EC2_USER_DATA_LIMIT 16384

typedef struct ConfigInput {
    char *source; /* "user-data" or a path */
    Buffer data;
} ConfigInput;

typedef struct ConfigInputs {
    ConfigInput *items;
    size_t count;
    const char *cluster_name; /* from --cluster: what the launcher will add to them; or NULL */
} ConfigInputs;

/* Adds every finding to diagnostics, fills ret as far as it can, and says whether it is valid. */
bool config_load(const ConfigInputs *inputs, const LoadOptions *options, Config *ret,
                 Diagnostics *diagnostics);

/* Whether the userData has parts for cloud-init. */
bool config_has_scripts(const Buffer *user_data);

void config_inputs_add(ConfigInputs *inputs, const char *source, const void *data, size_t size);
void config_inputs_clear(ConfigInputs *inputs);
#define AUTO_INPUTS AUTO(config_inputs_clear)
