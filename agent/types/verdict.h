/* Whether the node is ready, and why not: what the Node, the metrics, `status` and `doctor` say. */
#pragma once

#include "types/diagnostics.h"

/* The reasons of GpuNodeReady, besides those in the steps' rows. */
#define REASON_READY "Ready"
#define REASON_INSTALLING "Installing"
#define REASON_INSTALL_FAILED "InstallFailed"
#define REASON_GPU_UNHEALTHY "GpuUnhealthy"
#define REASON_PODS_CANNOT_START "PodsCannotStart"

#define VERDICT_WAIT_FIX "wait for it with 'gpuboot status --wait'"

typedef enum Readiness {
    READINESS_UNKNOWN, /* for a moment, as while the kubelet restarts: the last word stands */
    READINESS_WAITING,
    READINESS_FAILED,
    READINESS_READY,
} Readiness;

typedef struct Verdict {
    Readiness readiness;
    char *reason;
    char *message;
    Diagnostics causes; /* the same as errors, for `doctor`; none if it is ready */
} Verdict;

/* Replaces what the verdict has said. The cause gives the message. */
void verdict_set(Verdict *verdict, Readiness readiness, const char *reason, const char *code,
                 const Error *cause);
/* Adds to the message, after a full stop. fix may be empty. */
void verdict_add_sentence(Verdict *verdict, const char *text, const char *fix);
/* Adds to the causes and to the message. */
void verdict_add_cause(Verdict *verdict, const char *code, const Error *cause);

cJSON *verdict_to_json(const Verdict *verdict);
/* json may be NULL. */
void verdict_from_json(const cJSON *json, Verdict *ret);
void verdict_clear(Verdict *verdict);
#define AUTO_VERDICT AUTO(verdict_clear)
