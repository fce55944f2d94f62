/* What the steps of one run share. */
#pragma once

#include "boot/step_table.h"
#include "state/timeline.h"
#include "types/config.h"
#include "types/facts.h"

#define GPU_STEPS                                                                                  \
    (STEP_BIT(STEP_DRIVER) | STEP_BIT(STEP_TOOLKIT) | STEP_BIT(STEP_CUDA) | STEP_BIT(STEP_GPUS))
/*
 * nodeadm and bootstrap.sh return once the kubelet has started. They leave this step to the unit,
 * and with it those that hold the gate.
 */
#define STEPS_AFTER_JOIN STEP_BIT(STEP_READY)

typedef struct BootOptions {
    const Error *scripts_error; /* why the wait for scripts failed; the config step fails with it */
    StringList sources;         /* as --config takes them; empty means the default ones */
    const cJSON *script_spec;   /* what a call of bootstrap.sh says */
    const char *cache_path;     /* nodeadm's --config-cache */
    unsigned omitted_steps;     /* STEP_BITs of steps that nothing waits for */
    const char *instance_type;  /* in place of the machine's own */
    bool preparing;             /* needs no cluster, publishes nothing, saves nothing by instance */
    bool in_warm_pool;          /* what is prepared is reported */
    bool files_only;            /* steps write their files and start no service */
    bool second_look;           /* at the changes that had to wait for the kubelet */
} BootOptions;

typedef struct Boot {
    const BootOptions *options;
    Config config;     /* set by the config step, constant after it */
    Facts facts;       /* see types/facts.h for who writes what */
    bool first_join;   /* this instance has never started its kubelet */
    bool bad_input;    /* the config step refused the input */
    bool warm;         /* the instance waits in a warm pool, so no step but config runs */
    bool chose_nvidia; /* as the default runtime; set by the containerd step */
    /* For changes.c alone. */
    bool reconciled;
    bool needs_second_look;
    StringList refusals;
} Boot;
