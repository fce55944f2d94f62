/* What can only be judged once every part has been merged. */
#pragma once

#include "config/merge.h"

typedef struct ClusterRules {
    bool optional;  /* something that was not read names the cluster */
    bool templated; /* placeholders will be filled in before launch */
    const char *first_source;
} ClusterRules;

/* Also brings the cluster's fields into normal form. */
void validate_cluster(Merge *merge, const ClusterRules *rules);
void validate_config(Merge *merge, const Config *config);
void validate_gpu(Merge *merge, const Config *config);
void validate_pool(Merge *merge, const PoolConfig *pool);

#define field_error(merge, path, code, fix, ...)                                                   \
    diagnostics_add((merge)->diagnostics, SEVERITY_ERROR, code, merge_origin_of(merge, path), fix, \
                    __VA_ARGS__)
#define field_warning(merge, path, code, fix, ...)                                                 \
    diagnostics_add((merge)->diagnostics, SEVERITY_WARNING, code, merge_origin_of(merge, path),    \
                    fix, __VA_ARGS__)
