/* The faults that the GPUs have had since their checks, from a child that watches them. */
#pragma once

#include "base/process.h"
#include "state/gpu_inventory.h"

typedef struct Health {
    Child child;
    bool running;
    size_t watched; /* the GPUs that had passed when the child started */
    Buffer unread;
    int64_t next_ms; /* while it runs, when its silence becomes a fault; else when to start it */
    cJSON *faults;   /* by position; kept in /run, so for this boot */
} Health;

void health_open(Health *ret);
/* Readable when there is news; -1 while no child runs. */
int health_fd(const Health *health);
/* Keeps the child running, and marks in the inventory each GPU with a fault. Lowers *wake_ms. */
void health_tend(Health *health, GpuInventory *inventory, int64_t *wake_ms);
