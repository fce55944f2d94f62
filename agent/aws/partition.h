/* AWS's partitions, and the address of a service in a region. */
#pragma once

#include <stdbool.h>

typedef struct Partition {
    const char *name;
    const char *region_prefix;
    const char *suffix;
    const char *dual_stack_suffix;
} Partition;

/* A region that matches no other partition is in "aws". */
const Partition *partition_of(const char *region);
/* Whether a host name's end, such as "amazonaws.com.cn", is a partition's suffix. */
bool partition_has_suffix(const char *suffix);
/* Whether the text can be a region's name, and so can stand in a host name. */
bool region_is_valid(const char *region);

/* AWS_ENDPOINT_URL_<SERVICE>, else AWS_ENDPOINT_URL, else NULL. */
const char *endpoint_override(const char *service);
/*
 * The service's URL with no final slash: the override, else AWS's own by AWS_USE_FIPS_ENDPOINT and
 * AWS_USE_DUALSTACK_ENDPOINT. The caller frees it.
 */
char *endpoint_url(const char *service, const char *region);
/* The same, but always AWS's own. */
char *endpoint_public_url(const char *service, const char *region);
