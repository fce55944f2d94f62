/* What a new pod needs of the machine besides sound GPUs: daemons, room in /run, the CDI spec. */
#pragma once

#include "net/unit_monitor.h"
#include "offer/outlet.h"
#include "serve/pulse.h"
#include "serve/situation.h"

typedef enum VitalId {
    VITAL_CONTAINERD, /* the first ones are units */
    VITAL_KUBELET,
    VITAL_IMAGE_SERVICE,
    VITAL_MPS,
    VITAL_FABRIC_MANAGER,
    VITAL_PERSISTENCE,
    VITAL_UNIT_COUNT,
    VITAL_RUN = VITAL_UNIT_COUNT,
    VITAL_CDI,
    VITAL_LISTING,
    VITAL_COUNT,
} VitalId;

typedef struct Outage {
    int64_t since_ms; /* 0 while there is none */
    bool has_lasted;
} Outage;

typedef struct Vitals {
    MonitoredUnit units[VITAL_UNIT_COUNT];
    UnitMonitor monitor;
    Pulse pulses[VITAL_UNIT_COUNT];
    Outage outages[VITAL_COUNT];
    bool has_switches;
    bool node_shows_ready; /* set by the caller */
    int64_t kubelet_start; /* as in Offer, under DRA */
    Error cdi_error;
    int64_t next_cdi_look_ms;
} Vitals;

void vitals_open(Vitals *ret);
/* These add to the situation's ailments, and lower *wake_ms. builtin: gpuboot offers the GPUs. */
void vitals_tend(Vitals *vitals, Situation *situation, bool builtin, int64_t *wake_ms);
/* After the GPUs have been offered. */
void vitals_check_listing(Vitals *vitals, Situation *situation, const OfferState *offer,
                          int64_t *wake_ms);
