/* From what `init` has published to what the cluster is told. It does no I/O. */
#pragma once

#include "kube/node_patch.h"
#include "state/gpu_inventory.h"
#include "state/image_progress.h"
#include "state/timeline.h"
#include "types/facts.h"

typedef struct Situation {
    Config config;
    Facts facts;
    Timeline timeline;
    GpuInventory inventory; /* empty until the GPUs have been checked */
    ImageProgressList images;
    bool gate_has_opened; /* on this instance, in any boot */
} Situation;

typedef struct Verdict {
    NodeReason reason;
    Buffer message;
    bool gate_open;
} Verdict;

/* The caller clears the message. */
Verdict verdict_reach(const Situation *situation);
/* Names each image that asks for a newer CUDA than the driver runs, or gives NULL. */
char *verdict_cuda_warning(const Situation *situation);
