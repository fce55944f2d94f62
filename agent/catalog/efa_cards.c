/*
 * Counts: the instance type reference of aws/karpenter-provider-aws (Apache-2.0). Cards: the limits
 * in aws/amazon-vpc-cni-k8s (Apache-2.0), and the EC2 user guide's page on multiple network cards.
 */
#include "catalog/efa_cards.h"

#include "base/spelling.h"

static const struct {
    const char *types;
    EfaCards cards;
} rows[] = {
    {"g4dn.8xlarge g4dn.12xlarge g4dn.16xlarge g4dn.metal "
     "g5.8xlarge g5.12xlarge g5.16xlarge g5.24xlarge g5.48xlarge "
     "g6.8xlarge g6.12xlarge g6.16xlarge g6.24xlarge g6.48xlarge gr6.8xlarge "
     "g6e.8xlarge g6e.12xlarge g6e.16xlarge g7.8xlarge g7.12xlarge g7.24xlarge "
     "g7e.8xlarge g7e.12xlarge p3dn.24xlarge p5.4xlarge",
     {1, 0, 1}},
    {"g6e.24xlarge g7.48xlarge g7e.24xlarge", {2, 0, 1}},
    {"g6e.48xlarge g7e.48xlarge p4d.24xlarge p4de.24xlarge", {4, 0, 1}},
    {"p6-b200.48xlarge", {8, 0, 1}},
    {"p5en.48xlarge", {16, 0, 1}},
    {"p5.48xlarge p5e.48xlarge", {32, 0, 1}},
    {"p6-b300.48xlarge", {16, 1, 1}},
    /* Each even card shares a NIC with the odd one before it, so it would add no bandwidth. */
    {"p6e-gb200.36xlarge", {8, 1, 2}},
};

EfaCards efa_cards_find(const char *instance_type)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (spelling_is_listed(rows[i].types, instance_type))
            return rows[i].cards;
    }
    return (EfaCards){0};
}
