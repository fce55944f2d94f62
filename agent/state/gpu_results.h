/* What each check has found on one GPU. */
#pragma once

#include "format/json.h"

/* The first that has failed names the GPU's fault. docs/health.md has a row for each. */
#define GPU_CHECKS(X)                                                                              \
    X(ECC, "ecc")                                                                                  \
    X(REPAIRS, "repairs")                                                                          \
    X(XIDS, "xids")                                                                                \
    X(RECOVERY, "recovery")                                                                        \
    X(SRAM, "sram")                                                                                \
    X(KERNEL, "kernel")                                                                            \
    X(NVLINK, "nvlink")                                                                            \
    X(PEERS, "peers")                                                                              \
    X(SLOWDOWN, "slowdown")                                                                        \
    X(WEAR, "wear")                                                                                \
    X(INFOROM, "inforom")                                                                          \
    X(SIBLINGS, "siblings")                                                                        \
    X(MEMORY, "memory")                                                                            \
    X(COMPUTE, "compute")                                                                          \
    X(HOST_COPY, "host-copy")                                                                      \
    X(PEER_COPY, "peer-copy")

#define GPU_CHECK_ID(id, name) CHECK_##id,
typedef enum CheckId {
    GPU_CHECKS(GPU_CHECK_ID) CHECK_COUNT,
    FIRST_DEEP_CHECK = CHECK_MEMORY,
} CheckId;

/* From the best to the worst. */
typedef enum Outcome {
    OUTCOME_NOT_RUN,
    OUTCOME_UNSUPPORTED,
    OUTCOME_PASSED,
    OUTCOME_WARNING,
    OUTCOME_FAILED,
} Outcome;

typedef struct CheckResult {
    Outcome outcome;
    char *text;    /* what was measured, or the cause; may be NULL */
    char *fix;     /* for a warning or a failure */
    double figure; /* a deep check's rate, in bytes or rounds a second; or the XID */
} CheckResult;

typedef struct CheckResults {
    CheckResult of[CHECK_COUNT];
} CheckResults;

const char *check_name(CheckId id);
const char *outcome_name(Outcome outcome);

/* Each keeps the figure. */
void result_unsupported(CheckResult *result);
void result_pass(CheckResult *result, const char *format, ...) PRINTF_LIKE(2, 3);
void result_warn(CheckResult *result, const char *fix, const char *format, ...) PRINTF_LIKE(3, 4);
void result_fail(CheckResult *result, const char *fix, const char *format, ...) PRINTF_LIKE(3, 4);

/* Those that have run, by name. */
cJSON *results_to_json(const CheckResults *results);
/* Takes those that json has, except in place of a failure. json may be NULL. */
void results_merge(CheckResults *results, const cJSON *json);
/* Fails with the first failure; else, if is_strict, with the first warning. */
int results_judge(const CheckResults *results, bool is_strict, Error *err);
void results_clear(CheckResults *results);
#define AUTO_RESULTS AUTO(results_clear)
