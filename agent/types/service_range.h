/* A cluster's service range never overlaps its VPC, whose range is often given in its place. */
#pragma once

#include <stdbool.h>

/* It takes the range and the address. */
#define VPC_RANGE_MESSAGE                                                                          \
    "cluster.cidr %s is the VPC's range, since it holds the node's own address %s, so pods may "   \
    "get the wrong DNS server"
#define VPC_RANGE_FIX                                                                              \
    "write the cluster's service range, from kubernetesNetworkConfig in `aws eks "                 \
    "describe-cluster`, or leave cidr out"

/* False if either is NULL or malformed, or if they are of different families. */
bool service_range_holds(const char *cidr, const char *address);
