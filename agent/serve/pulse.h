/* Whether a daemon that systemd calls active still answers. */
#pragma once

#include "types/config.h"

/* Asks the daemon something, and waits for a second at most. */
typedef int PulseTaker(const Config *config, Error *err);
PulseTaker pulse_of_containerd, pulse_of_kubelet;

typedef struct Pulse {
    bool hangs;
    int64_t next_ms; /* 0 for a daemon that has just started */
} Pulse;

/* Takes it again if that is due, and lowers *wake_ms. */
void pulse_tend(Pulse *pulse, PulseTaker *take, const Config *config, int64_t *wake_ms);
