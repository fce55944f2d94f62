/* All that a verdict depends on. */
#pragma once

#include "gpu/efa.h"
#include "state/gate.h"
#include "state/gpu_inventory.h"
#include "types/facts.h"
#include "types/verdict.h"

#define AILMENT_LIMIT 12

/* Something that a new GPU pod needs, and that is not there now. */
typedef struct Ailment {
    const char *code;
    const char *reason;
    Readiness readiness; /* unknown for as long as it may only be restarting */
    bool withholds_gpus;
    Error cause;
} Ailment;

typedef struct Situation {
    Config config;
    Facts facts;
    PlanId plan;
    Timeline timeline;
    Gate gate;
    bool gate_has_opened; /* on this instance, in any boot */
    bool expects_gpus;
    GpuInventory checked;   /* as the gpus step has left them; empty until it has */
    GpuInventory inventory; /* the same, with the faults that they have had since */
    Offerer offerer;        /* in force */
    bool cannot_share;      /* though the document asks for that */
    const Efas *efas;       /* NULL until they have been looked at */
    Ailment ailments[AILMENT_LIMIT];
    size_t ailment_count;
    Error unreadable; /* code 0 unless a later release has left its state here */
} Situation;

/* What `init` has published. Returns false while that is nothing. */
bool situation_read(Situation *ret);
/* Gives the cause, for the caller to fill in. */
Error *situation_add_ailment(Situation *situation, const char *code, const char *reason,
                             Readiness readiness, bool withholds_gpus);
void situation_clear(Situation *situation);
#define AUTO_SITUATION AUTO(situation_clear)
