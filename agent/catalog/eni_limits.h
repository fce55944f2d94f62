/* How many network interfaces and addresses each instance type has, and so how many pods. */
#pragma once

#include "types/facts.h"

/* Of the default network card. Zeroed stands for a type that nobody knows. */
typedef struct EniLimits {
    int interfaces;
    int addresses_per_interface;
} EniLimits;

/* Leaves ret alone if the type, which may be NULL, is not in the table. */
bool eni_limits_find(const char *instance_type, EniLimits *ret);
/* Gives the facts their type's limits, unless they have some. */
void eni_limits_fill(Facts *facts);

/* The default maxPods: what the VPC CNI can address without prefix delegation. */
int eni_limits_max_pods(EniLimits limits);

/*
 * The result of a maxPodsExpression. ret is always set: to the default maxPods if there is no
 * expression, the type is unknown, or the expression fails.
 */
int eni_limits_evaluate(EniLimits limits, const char *expression, int *ret, Error *err);
