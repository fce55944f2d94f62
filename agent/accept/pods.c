#include "accept/pods.h"

#include "base/process.h"
#include "format/template.h"
#include "kube/objects.h"

typedef struct PodWait {
    const char *name;
    PodGoal goal;
    cJSON *pod;
} PodWait;

static cJSON *shell_command(const char *script)
{
    return cJSON_CreateStringArray(ARGV("sh", "-c", script), 3);
}

static cJSON *make_pod(const Trial *trial, const TrialPod *wanted)
{
    cJSON *pod = template_tree("templates/acceptance-pod.yaml");
    cJSON *container = json_at(pod, "spec.containers")->child,
          *selector = json_ensure_object(pod, "spec.nodeSelector");
    json_set_string(json_ensure_object(pod, "metadata"), "name", wanted->name);
    json_set_string(selector, "karpenter.sh/nodepool", trial->name);
    /* Karpenter launches nothing for a pod that names a host. */
    json_set_string(selector, "kubernetes.io/hostname",
                    kube_label(trial->node, "kubernetes.io/hostname"));
    json_set_string(container, "image", trial->image);
    if (wanted->has_gpu)
        json_set_int(json_ensure_object(container, "resources.limits"), trial->resource, 1);
    if (wanted->script)
        json_set(container, "command", shell_command(wanted->script));
    if (wanted->probe) {
        json_set(json_ensure_object(container, "readinessProbe.exec"), "command",
                 shell_command(wanted->probe));
        json_set_int(json_member(container, "readinessProbe"), "periodSeconds", 1);
    }
    return pod;
}

/* A new namespace takes no pod until it has its service account. */
static int look_for_account(Trial *trial, void *unused, Error *err)
{
    (void)unused;
    return trial_kubectl(trial, ARGV("get", "serviceaccount", "default"), NULL, NULL, err) == 0;
}

int trial_pod_create(Trial *trial, const TrialPod *wanted, Error *err)
{
    AUTO_JSON cJSON *pod = make_pod(trial, wanted);
    if (!trial->node && trial_await(trial, look_for_account, NULL, err) < 0)
        return error_code(err);
    return trial_kubectl(trial, ARGV("create", "--filename=-"), pod, NULL, err);
}

const cJSON *trial_pod_state(const cJSON *pod)
{
    return json_member(cJSON_GetArrayItem(json_at(pod, "status.containerStatuses"), 0), "state");
}

int trial_pod_explain(const cJSON *pod, Error *err)
{
    const cJSON *state = trial_pod_state(pod), *ending = json_member(state, "terminated");
    const cJSON *detail = json_string(pod, "status.reason") ? json_member(pod, "status")
                          : state                           ? state->child
                                                            : kube_condition(pod, "PodScheduled");
    const char *name = json_string(pod, "metadata.name"), *reason = json_string(detail, "reason"),
               *message = json_string(detail, "message");
    if (ending)
        (void)error_set(err, -EIO, "the pod %s has exited with %lld", name,
                        (long long)json_int(ending, "exitCode", 0));
    else if (json_member(state, "running"))
        (void)error_set(err, -EIO, "the pod %s is running%s", name,
                        kube_is(pod, "Ready") ? "" : ", but sees no GPU");
    else
        (void)error_set(err, -EIO, "the pod %s has not started (%s)", name,
                        reason ? reason : "Pending");
    AUTO_FREE char *start = xstrdup(err->message);
    if (!text_is_empty(message))
        (void)error_set(err, -EIO, "%s: %s", start, message);
    return error_fix(err, "run this again with --keep, and then 'kubectl describe' that pod");
}

static int look_at_pod(Trial *trial, void *context, Error *err)
{
    PodWait *wait = context;
    cJSON_Delete(TAKE(wait->pod));
    if (trial_kubectl(trial, ARGV("get", "pod", wait->name), NULL, &wait->pod, err) < 0)
        return 0;
    const cJSON *pod = wait->pod, *state = trial_pod_state(pod);
    const char *phase = json_string(pod, "status.phase"),
               *waits_for = json_string(state, "waiting.reason");
    bool has_ended = text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
    bool is_stuck = waits_for && !text_equal(waits_for, "ContainerCreating");
    const bool reached[] = {
        [POD_STARTED] = has_ended || is_stuck || (state && !waits_for),
        [POD_READY] = kube_is(pod, "Ready"),
        [POD_ENDED] = has_ended,
        [POD_REFUSED] =
            text_equal(json_string(kube_condition(pod, "PodScheduled"), "reason"), "Unschedulable"),
    };
    if (reached[wait->goal])
        return 1;
    int r = trial_pod_explain(pod, err);
    return has_ended || is_stuck || (wait->goal == POD_REFUSED && state) ? r : 0;
}

int trial_pod_await(Trial *trial, const char *name, PodGoal goal, cJSON **ret, Error *err)
{
    PodWait wait = {name, .goal = goal};
    int r = trial_await(trial, look_at_pod, &wait, err);
    if (ret)
        *ret = TAKE(wait.pod);
    cJSON_Delete(wait.pod);
    return r;
}
