/* What a caller asks of a load. */
#pragma once

#include "config/parts.h"
#include "types/facts.h"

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
    /* Which of a file's EC2NodeClasses or launch templates is read, from 0 in file order. */
    size_t envelope_index;
    /* If set, gets how many there are. If not, a second one is an error. */
    size_t *ret_envelope_count;
    /* If set, gets the name of the one that is read, if it has one. The caller frees it. */
    char **ret_envelope_name;
    bool without_class_settings; /* leaves out the class's kubelet and instanceStorePolicy */
    /* Specs that are merged last, each under the name of the option that gave it. */
    const cJSON *overrides;
    /* If set, gets the parts for cloud-init, and no setting is taken out of them. */
    Parts *ret_cloud_init_parts;
    /* The user's class stays, so those parts include its NodeConfigs, up to the first GpuNode. */
    bool edits_class;
    /* If set, this object gets the specs of the NodeConfigs as they were written. */
    cJSON *ret_node_config;
} LoadOptions;
