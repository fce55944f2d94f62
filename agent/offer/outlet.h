/* What `serve` tells a way of offering GPUs, and what it learns back. */
#pragma once

#include "state/gpu_inventory.h"
#include "types/facts.h"

typedef struct Offer {
    Offerer offerer; /* an outlet that this does not name offers nothing */
    const Config *config;
    const Facts *facts;
    const GpuInventory *inventory; /* NULL while the gate is shut */
    const GpuInventory *checked;   /* the same GPUs, with only the faults that the boot found */
    bool is_withheld;              /* no GPU is fit for a pod */
    bool withholds_free;           /* pods keep what they hold, and no other gets a GPU */
    bool is_ending;                /* `serve` stops for good */
    const char *node_uid;          /* NULL while there is no Node */
    int64_t kubelet_start;         /* differs for each run of the kubelet; 0 while it is down */
} Offer;

typedef struct OfferState {
    bool is_offering;
    bool is_confirmed; /* the cluster can give a pod exactly what is offered */
    bool is_known;     /* the kubelet can start the pods that hold GPUs */
    bool is_changing;  /* the cluster has yet to be told something */
    bool cannot_share; /* though the document asks for that */
    Error obstacle;    /* why it is not confirmed, if that is known */
} OfferState;
