/* What can only be judged once every part has been merged. */
#pragma once

#include "config/merge.h"

typedef struct ClusterRules {
    bool optional;          /* the launcher or a script names the cluster */
    bool unread;            /* something could not be read, and may have what seems to be missing */
    const char *given_name; /* by --cluster, or NULL */
    bool templated;         /* placeholders will be filled in before launch */
    Origin start;           /* where a missing name is reported */
} ClusterRules;

/* Also brings the cluster's fields into normal form. */
void validate_cluster(Merge *merge, const ClusterRules *rules);
void validate_config(Merge *merge, const Config *config);
void validate_gpu(Merge *merge, const Config *config);
/* Warns if there is no gpu section, though sign or the instance type says that there are GPUs. */
void validate_gpu_is_named(Merge *merge, const Config *config, Origin sign);
void validate_pool(Merge *merge, const PoolConfig *pool);

#define field_error(merge, path, code, fix, ...)                                                   \
    diagnostics_add((merge)->diagnostics, SEVERITY_ERROR, code, merge_origin_of(merge, path), fix, \
                    __VA_ARGS__)
#define field_warning(merge, path, code, fix, ...)                                                 \
    diagnostics_add((merge)->diagnostics, SEVERITY_WARNING, code, merge_origin_of(merge, path),    \
                    fix, __VA_ARGS__)
