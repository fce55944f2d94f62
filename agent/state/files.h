/* Every file that gpuboot keeps. A release must open what any earlier one has left. */
#pragma once

/* Lasts for one boot. */
#define RUN_DIRECTORY "/run/gpuboot"

/* From `init`. Each JSON file has a module in this folder. */
#define PLAN_PATH RUN_DIRECTORY "/plan.json"
#define TIMELINE_PATH RUN_DIRECTORY "/status.json"
/* The timeline with which the node first became ready, once a later run has begun. */
#define BOOT_TIMELINE_PATH RUN_DIRECTORY "/boot.json"
#define SCRIPTS_WAIT_PATH RUN_DIRECTORY "/scripts.json"
#define GPU_INVENTORY_PATH RUN_DIRECTORY "/gpus.json"
#define USER_CHECKS_PATH RUN_DIRECTORY "/checks.json"
/* The log of the container that proves the toolkit, while it runs. */
#define PROOF_LOG_DIRECTORY RUN_DIRECTORY "/proof"
#define IMAGE_PROGRESS_PATH RUN_DIRECTORY "/images.json"
#define MODEL_PROGRESS_PATH RUN_DIRECTORY "/models.json"
/* With the hash of an image's name after it. */
#define IMAGE_MISFIT_PATH_PREFIX RUN_DIRECTORY "/images/"
#define SCRIPTS_RELEASED_PATH RUN_DIRECTORY "/scripts-ended"
/* With a name after it: the last line about that on the console. */
#define CONSOLE_PATH_PREFIX RUN_DIRECTORY "/console-"
/* With a step's name and ".json": what it says of its hold on the gate. */
#define HOLD_PATH_PREFIX RUN_DIRECTORY "/hold-"
#define WARNING_PATH_PREFIX RUN_DIRECTORY "/warning-"
/* The machine's dnf.conf without the hold on the driver, for gpuboot's own calls of dnf. */
#define UNHELD_DNF_CONF_PATH RUN_DIRECTORY "/dnf.conf"
/* When the machine booted, by AWS's clock. */
#define AWS_BOOT_TIME_PATH RUN_DIRECTORY "/aws-boot-time"
/* With an action's name after it. */
#define AWS_ANSWER_PATH_PREFIX RUN_DIRECTORY "/aws-answers/"
#define SENT_SIGNALS_PATH RUN_DIRECTORY "/sent-signals.json"
#define UNIT_TRY_PATH RUN_DIRECTORY "/unit-try.json"

/* nodeadm's files, which the take-over script copies here before other scripts run. */
#define ORIGINALS_DIRECTORY RUN_DIRECTORY "/originals"
/* Each file as gpuboot has left it, and the script's version that went into it. */
#define WRITTEN_DIRECTORY RUN_DIRECTORY "/written"
#define EDITED_DIRECTORY RUN_DIRECTORY "/edited"

/* From `serve`. */
#define NODE_REPORT_PATH RUN_DIRECTORY "/node.json"
#define GPU_FAULTS_PATH RUN_DIRECTORY "/gpu-faults.json"
#define METRICS_PATH RUN_DIRECTORY "/gpuboot.prom"
#define PLUGIN_LISTED_PATH RUN_DIRECTORY "/plugin-listed"
/* Left until the node has been made fit for the other plugin that `serve` has yielded to. */
#define YIELDING_PATH RUN_DIRECTORY "/yielding"
/* There while the cluster has gpuboot's ResourceSlice. */
#define SLICE_MARK_PATH RUN_DIRECTORY "/slice-published"

/* Those whose loss to a later release would change what the node does. */
#define RUN_JSON_PATHS                                                                             \
    PLAN_PATH, TIMELINE_PATH, GPU_INVENTORY_PATH, IMAGE_PROGRESS_PATH, NODE_REPORT_PATH,           \
        GPU_FAULTS_PATH, MODEL_PROGRESS_PATH

#define INIT_LOCK_PATH RUN_DIRECTORY "/init.lock"
#define SERVE_LOCK_PATH RUN_DIRECTORY "/serve.lock"
#define IMAGES_LOCK_PATH RUN_DIRECTORY "/images.lock"
#define BUNDLE_LOCK_PATH RUN_DIRECTORY "/bundle.lock"
#define MODELS_LOCK_PATH RUN_DIRECTORY "/models.lock"

/*
 * Lasts for one boot. Under its model_id a model has its mount point, and with the suffix the mark
 * without which no container starts.
 */
#define MODEL_POINT_DIRECTORY "/run/gpuboot-models"
#define MODEL_MARK_SUFFIX ".is-fetched"

/* The image service's, with its socket. It lasts for one boot. */
#define IMAGE_SERVICE_DIRECTORY "/run/gpuboot-images"
#define PULL_MARK_PATH_PREFIX IMAGE_SERVICE_DIRECTORY "/pulling-"

/* Lasts across boots. */
#define STATE_DIRECTORY "/var/lib/gpuboot"

#define ARTIFACT_DIRECTORY STATE_DIRECTORY "/downloads"
#define PLUGIN_NEEDED_PATH STATE_DIRECTORY "/plugin-needed"
/* Each is there while an install is under way. */
#define CHANGING_DRIVER_PATH STATE_DIRECTORY "/changing-driver"
#define CHANGING_TOOLKIT_PATH STATE_DIRECTORY "/changing-toolkit"
#define CHANGING_CUDA_PATH STATE_DIRECTORY "/changing-cuda"

/* Through state/records.h. */
#define STATE_RECORD_PATH(name) STATE_DIRECTORY "/" name ".json"
#define STATE_RECORDS(X)                                                                           \
    X(HANDOVER, "handover")                                                                        \
    X(CLUSTER, "cluster")                                                                          \
    X(IDENTITY, "identity")                                                                        \
    X(IN_FORCE, "in-force")                                                                        \
    X(DEVICE_IDS, "device-ids")                                                                    \
    X(LOAD_RESULTS, "load-results")                                                                \
    X(MODEL_DIRECTORIES, "model-directories")                                                      \
    X(KUBELET_SETTINGS, "kubelet-settings")                                                        \
    X(KUBELET_FILES, "kubelet-files")                                                              \
    X(CONTAINERD_FILES, "containerd-files")                                                        \
    /* The rest are marks. After this one, a failed check no longer holds the kubelet back. */     \
    X(JOINED, "joined")                                                                            \
    X(GPUS_PASSED, "gpus-passed")                                                                  \
    X(GATE_OPENED, "gate-opened")                                                                  \
    X(YIELDED_TO_DRA, "yielded-to-dra")                                                            \
    X(YIELDED, "yielded")                                                                          \
    X(BUNDLE_UPLOADED, "bundle-uploaded")                                                          \
    X(MIG_TO_UNDO, "mig-to-undo")                                                                  \
    X(REBOOTED_FOR_MIG, "rebooted-for-mig")                                                        \
    X(SIGNALLED_CLOUDFORMATION, "signalled-cloudformation")
