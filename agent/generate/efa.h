/* The network interfaces that give a pool's nodes every EFA that their type can have. */
#pragma once

#include "generate/recipe.h"

#define EFA_RESOURCE "vpc.amazonaws.com/efa"

typedef struct NetworkInterface {
    int card;
    int device;
    const char *type; /* in EC2's words: "interface", "efa" or "efa-only" */
    bool efa_only;    /* it takes no IP address, nor any setting about one */
} NetworkInterface;

/* Where the EFA of card 0 goes. The EC2 user guide has described both layouts. */
typedef enum EfaLayout {
    EFA_IN_PRIMARY,     /* which leaves the card's other interfaces, and their addresses, to pods */
    EFA_BESIDE_PRIMARY, /* for an EC2NodeClass, which does not know the type "efa" */
} EfaLayout;

/*
 * Returns their number, with the primary one first in *ret, which the caller frees. Returns 0
 * without pool.efa, and after an error for a type that has no EFA or types that differ in them.
 */
size_t efa_interfaces(const Recipe *recipe, EfaLayout layout, NetworkInterface **ret);
/* How many of them are EFAs. It reports the same errors. */
int efa_count(const Recipe *recipe);
