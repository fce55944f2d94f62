/* Which network cards of a GPU instance type take an Elastic Fabric Adapter. */
#pragma once

/* One EFA on each of the cards first, first + step, and so on. */
typedef struct EfaCards {
    int count;
    int first;
    int step;
} EfaCards;

/* The count is 0 for a type that has no EFA, and for one that is not in gpu_types.c. */
EfaCards efa_cards_find(const char *instance_type);
