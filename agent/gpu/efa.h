/* The Elastic Fabric Adapters that are attached, read from sysfs. To have none is normal. */
#pragma once

#include "base/error.h"

#define EFA_COUNTER_COUNT 8

typedef struct Efa {
    char *address; /* on the PCI bus; NULL for one that EC2 has attached and the bus lacks */
    char *name;    /* "rdmap79s0", or NULL */
    bool has_gpu_direct;
    Error fault; /* code 0 if it is sound; the message names it */
} Efa;

typedef struct Efas {
    Efa *items;
    size_t count;
} Efas;

/* attached is EC2's count, or 0 if it has not been asked. */
void efas_examine(int attached, Efas *ret);
/* NULL if all are sound. */
const Error *efas_first_fault(const Efas *efas);
void efas_clear(Efas *efas);
#define AUTO_EFAS AUTO(efas_clear)

typedef struct EfaCounters {
    int64_t values[EFA_COUNTER_COUNT];
    int64_t taken_ms; /* 0 before the first sample */
} EfaCounters;

/* Takes a new sample. Gives the name of a counter of trouble that rises fast, or NULL. */
const char *efa_sample(const Efa *efa, EfaCounters *counters);
