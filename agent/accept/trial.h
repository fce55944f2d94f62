/* One acceptance run: what it has made in the user's cluster, and its way there. */
#pragma once

#include <signal.h>

#include "generate/recipe.h"

/* On all that the run makes, with its name as the value. Also the key of its node's taint. */
#define TRIAL_LABEL "gpuboot/acceptance"
#define TRIAL_PID_LIMIT 1024

typedef struct Trial {
    char *name; /* of its namespace, NodePool and EC2NodeClass */
    char *context;
    const char *image;
    int64_t timeout_ms; /* of each wait */
    Recipe *recipe;
    char *resource; /* by which a pod asks for a GPU */
    int64_t start_ms;
    cJSON *node; /* as it was last seen, or NULL */
} Trial;

extern volatile sig_atomic_t trial_is_interrupted;

/* Runs kubectl in the trial's context and namespace. With ret, it asks for JSON. input may be NULL.
 */
int trial_kubectl(const Trial *trial, const char *const arguments[], const cJSON *input,
                  cJSON **ret, Error *err);

/* Returns 1 once it has what is awaited; 0 until then, with what is missing in err; or fails. */
typedef int TrialLook(Trial *trial, void *context, Error *err);
/* Says what is missing whenever that changes, and fails with it after the timeout. */
int trial_await(Trial *trial, TrialLook *look, void *context, Error *err);
void trial_clear(Trial *trial);
