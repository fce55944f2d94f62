/* What an acceptance run checks of the Node. Each says in ret what it has seen, or fails with why.
 */
#pragma once

#include "accept/trial.h"

/* The pod that waits for a GPU from the start, and runs the image's own command. */
#define CUDA_POD "cuda"

int check_join(Trial *trial, Buffer *ret, Error *err);
int check_gate(Trial *trial, Buffer *ret, Error *err);
/* Gets the Node anew, if there is one. */
int trial_read_node(Trial *trial, Error *err);
