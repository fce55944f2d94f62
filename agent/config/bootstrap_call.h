/* The flags and variables of the AL2 image's bootstrap.sh, as the spec of a GpuNode. */
#pragma once

#include "format/json.h"
#include "types/diagnostics.h"

typedef struct BootstrapCall {
    char *const *arguments; /* after the script's own name */
    size_t count;
    /* The value of an exported variable, or NULL. */
    const char *(*variable)(void *context, const char *name);
    void *context;
    Origin origin;
} BootstrapCall;

/* The value of each option that was given, by the name of its variable; CLUSTER_NAME too. */
cJSON *bootstrap_call_values(const BootstrapCall *call, Diagnostics *diagnostics);
cJSON *bootstrap_values_to_spec(const cJSON *values, Origin origin, Diagnostics *diagnostics);
/* The name of each variable in turn, then NULL. */
const char *bootstrap_variable(size_t index);
/* Every option, one a line. */
void bootstrap_print_options(FILE *stream);
