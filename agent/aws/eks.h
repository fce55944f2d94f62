/* What EKS knows of a cluster. A fresh answer is reused. */
#pragma once

#include "types/facts.h"

/* Waits for a cluster that is still being created. Fills only the fields of ret that are NULL. */
int eks_describe_cluster(const char *name, const char *region, int64_t deadline_ms,
                         ClusterFacts *ret, Error *err);
