/* The kubelet's feature gates by release. It exits over one that it lacks or has locked. */
#pragma once

/* The minor versions of Kubernetes that the table covers. */
#define KUBELET_GATES_OLDEST 29
#define KUBELET_GATES_NEWEST 34

typedef enum KubeletGate {
    KUBELET_GATE_UNKNOWN,
    KUBELET_GATE_NOT_YET,
    KUBELET_GATE_FREE,
    KUBELET_GATE_LOCKED_ON,
    KUBELET_GATE_LOCKED_OFF,
    KUBELET_GATE_REMOVED,
} KubeletGate;

/* ret_since gets the minor version of the change, or KUBELET_GATES_OLDEST for an earlier one. */
KubeletGate kubelet_gate_state(const char *name, int minor, int *ret_since);
/* The gate that a misspelt one was meant to be, or NULL. The caller frees it. */
char *kubelet_gate_nearest(const char *name);
