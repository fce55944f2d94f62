/*
 * A kubelet that has just started rejects every pod whose devices no plugin has listed yet
 * (kubernetes#125579). Without a token it sees no pods, so `token` holds back until they are
 * listed. Under DRA such a pod would only wait, but for over a minute.
 */
#pragma once

#include <stdbool.h>

/* Returns at once unless this machine offers GPUs that the kubelet lacks. The wait is bounded. */
void plugin_wait_listed(void);

/* Whether pods can hold this machine's GPUs. It is remembered across reboots. */
void plugin_wait_set_needed(bool needed);
/* Whether the running kubelet has the devices. */
void plugin_wait_set_listed(bool listed);
/* Whether the cluster has the node's ResourceSlice, for whose end a change of the GPUs waits. */
void plugin_wait_set_published(bool published);
