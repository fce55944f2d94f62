/* Bytes in, one validated Config out. Opens no file and no socket. */
#pragma once

#include "config/parts.h"
#include "types/config.h"
#include "types/diagnostics.h"
#include "types/facts.h"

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
} ConfigInputs;

/* Gives the text at a path under IMDS's meta-data/, which the caller frees. */
typedef int (*ImdsLookup)(const char *path, char **ret, Error *err);

typedef struct LoadOptions {
    const Facts *facts; /* any may be unknown; a version then counts as the newest */
    /* Takes settings out of shell parts. At boot the scripts run and hand theirs over instead. */
    bool read_scripts;
    bool cluster_optional;   /* for `prepare` */
    ImdsLookup imds_lookup;  /* NULL leaves {imds: PATH} labels with an example value */
    bool keep_imds_labels;   /* leaves them as they were written, for a result that is only shown */
    bool lists_left_behind;  /* warns of what scripts do that a GpuNode cannot say */
    bool before_launch;      /* adds what only matters before EC2 has taken the userData */
    bool needs_cluster_name; /* even where Karpenter or a script would supply it */
    bool generating;         /* leaves out the findings that `generate` itself settles */
    /* Specs that are merged last, each under the name of the option that gave it. */
    const cJSON *overrides;
    /* If set, gets the parts for cloud-init, and no setting is taken out of them. */
    Parts *ret_cloud_init_parts;
    /* If set, this object gets the specs of the NodeConfigs as they were written. */
    cJSON *ret_node_config;
} LoadOptions;

/* Adds every finding to diagnostics, fills ret as far as it can, and says whether it is valid. */
bool config_load(const ConfigInputs *inputs, const LoadOptions *options, Config *ret,
                 Diagnostics *diagnostics);

/* Whether the userData has parts for cloud-init. */
bool config_has_scripts(const Buffer *user_data);

void config_inputs_add(ConfigInputs *inputs, const char *source, const void *data, size_t size);
void config_inputs_clear(ConfigInputs *inputs);
#define AUTO_INPUTS AUTO(config_inputs_clear)

/* Whether a file of this name counts when its folder is a source. */
bool config_file_name(const char *name);
