/* From the situation to the verdict. It does no I/O. */
#pragma once

#include "serve/situation.h"

/* What the API server has. */
typedef struct NodeProgress {
    char uid[64];     /* empty unless it is registered */
    bool registered;  /* the Node exists */
    bool shows_ready; /* it has GpuNodeReady=True */
    bool as_wished;   /* it has all of the latest wish */
    Error obstacle;   /* why the API server cannot be reached or refuses; code 0 if it does not */
} NodeProgress;

/* Whether the GPUs may be offered. */
bool judge_gate_is_open(const Situation *situation);
/* What the Node should say. */
Verdict judge_situation(const Situation *situation);
/* Makes it the verdict for the other views, which say "ready" only once the Node does. */
void judge_against_node(Verdict *verdict, const NodeProgress *node);
