/* What EC2 knows of an instance and its type. A fresh answer is reused. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The name by which EKS knows the node, which the caller frees, and how many EFAs are attached. */
int ec2_describe_instance(const char *instance_id, const char *region, int64_t deadline_ms,
                          char **ret_name, int *ret_efa_count, Error *err);
/* Of the type's default network card. */
int ec2_network_limits(const char *instance_type, const char *region, int64_t deadline_ms,
                       int *ret_interfaces, int *ret_addresses_per_interface, Error *err);
