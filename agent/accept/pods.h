/* The pods of an acceptance run. Each says how it went in its status, so no log is read. */
#pragma once

#include "accept/trial.h"

typedef struct TrialPod {
    const char *name;
    bool has_gpu;
    const char *script; /* for sh; NULL runs the image's own command */
    const char *probe;  /* likewise, for its readiness; or NULL */
} TrialPod;

typedef enum PodGoal {
    POD_STARTED, /* the kubelet has tried its container, with whatever result */
    POD_READY,
    POD_ENDED,
    POD_REFUSED, /* by the scheduler */
} PodGoal;

int trial_pod_create(Trial *trial, const TrialPod *wanted, Error *err);
/* ret, which may be NULL, gets the pod. */
int trial_pod_await(Trial *trial, const char *name, PodGoal goal, cJSON **ret, Error *err);
/* The state of its container. */
const cJSON *trial_pod_state(const cJSON *pod);
/* Sets an error that says what has become of it. */
int trial_pod_explain(const cJSON *pod, Error *err);
