/* What EC2 knows of an instance and its type. A fresh answer is reused. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The name by which EKS knows the node. The caller frees it. */
int ec2_private_dns_name(const char *instance_id, const char *region, int64_t deadline_ms,
                         char **ret, Error *err);
/* Of the type's default network card. */
int ec2_network_limits(const char *instance_type, const char *region, int64_t deadline_ms,
                       int *ret_interfaces, int *ret_addresses_per_interface, Error *err);
