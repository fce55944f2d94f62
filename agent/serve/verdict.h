/* From what `init` has published to what the cluster is told. It does no I/O. */
#pragma once

#include "kube/node_patch.h"
#include "model/facts.h"
#include "model/gpu_inventory.h"
#include "model/image_progress.h"
#include "model/timeline.h"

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
