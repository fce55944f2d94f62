/* The Kubernetes API, called with the node's own identity. A client belongs to one thread. */
#pragma once

#include "format/json.h"
#include "types/facts.h"

typedef struct KubeTarget {
    const char *endpoint;
    const char *certificate_authority; /* base64 */
    const char *cluster;               /* as eks_token_make takes it */
    const char *region;
    const char *node_name;
} KubeTarget;

/* Points into both. A member is NULL until the cluster and identity steps have ended. */
KubeTarget kube_target(const Config *config, const Facts *facts);

bool kube_target_is_known(const KubeTarget *target);
/* An object's resourceVersion, or 0. */
int64_t kube_version_of(const cJSON *object);

typedef struct KubeClient KubeClient;

/* Copies the target, and connects only when it is first used. */
KubeClient *kube_client_new(const KubeTarget *target);
bool kube_client_is_for(const KubeClient *client, const KubeTarget *target);
void kube_client_free(KubeClient **client);

/*
 * Every error of these has a cause and a fix. A status becomes -EACCES (401), -EPERM (403),
 * -ENOENT (404), -EEXIST (409), -EAGAIN (worth another try) or -EINVAL. With no token to send
 * they fail with -ENOKEY.
 */

/* path has no leading slash. body and ret may be NULL. */
int kube_request(KubeClient *client, const char *method, const char *path, const cJSON *body,
                 cJSON **ret, Error *err);
int kube_get_node(KubeClient *client, cJSON **ret_node, Error *err);
/* The username and groups that the API server takes the node for. */
int kube_who_am_i(KubeClient *client, cJSON **ret_user, Error *err);
/* A strategic merge into the Node's status and metadata. Gives the Node as it then is. */
int kube_patch_node(KubeClient *client, const cJSON *patch, cJSON **ret_node, Error *err);
int kube_create_event(KubeClient *client, const cJSON *event, Error *err);

/*
 * Follows a collection until it changes, wake_fd is readable or the deadline passes. Returns 1 with
 * the change as {type, object}, and 0 if there is no news. The first call, and the one after a
 * failure, starts a new watch with query, a path that has parameters. A watch that has run its time
 * fails with -EPIPE, and leaves err alone.
 */
int kube_watch(KubeClient *client, const char *query, int wake_fd, int64_t deadline_ms,
               cJSON **ret_change, Error *err);
/* The same for the Node, which is NULL if it was deleted. A watch begins with it, if it exists. */
int kube_watch_node(KubeClient *client, int wake_fd, int64_t deadline_ms, cJSON **ret_node,
                    Error *err);
/* Whether the API server has accepted the current watch. */
bool kube_is_watching(const KubeClient *client);
/* What the last answer asked for with Retry-After, or 0. */
int64_t kube_asked_pause_ms(const KubeClient *client);
