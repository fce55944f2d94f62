#include "accept/pod_checks.h"

#include "accept/node_checks.h"
#include "accept/pods.h"
#include "generate/node_shape.h"
#include "kube/objects.h"

#define HOLDER_LIMIT 8
/* The shell, the pause process and the runtime's own take a few of a pod's PIDs. */
#define PID_SLACK 32

int check_cuda(Trial *trial, Buffer *ret, Error *err)
{
    AUTO_JSON cJSON *pod = NULL;
    if (trial_pod_await(trial, CUDA_POD, POD_ENDED, &pod, err) < 0)
        return error_code(err);
    if (!text_equal(json_string(pod, "status.phase"), "Succeeded"))
        return trial_pod_explain(pod, err);
    buffer_printf(ret, "%s has run on a GPU, and exited with 0", trial->image);
    return 0;
}

/* Returns how many pods the node holds of the trial's resource. */
static int check_counts(const Trial *trial, Error *err)
{
    const char *type = kube_label(trial->node, "node.kubernetes.io/instance-type");
    AUTO_JSON cJSON *expected = type ? shape_gpus(trial->recipe, type) : NULL;
    const cJSON *each = NULL;
    if (!json_member(expected, trial->resource)) {
        (void)error_set(err, -EINVAL, "the Node's instance type, %s, has no %s",
                        type ? type : "which it does not name", trial->resource);
        return error_fix(err, "give one --instance-type");
    }
    cJSON_ArrayForEach (each, expected) {
        const char *offered = cJSON_GetStringValue(
            json_member(json_at(trial->node, "status.allocatable"), each->string));
        if (kube_count(offered) == each->valueint)
            continue;
        (void)error_set(err, -EIO, "the node offers %s of %s, where the document means %d",
                        offered ? offered : "none", each->string, each->valueint);
        return error_fix(err, "look for another device plugin there, and for a file in "
                              "/etc/gpuboot/config.d on the AMI");
    }
    return json_member(expected, trial->resource)->valueint;
}

int check_sharing(Trial *trial, Buffer *ret, Error *err)
{
    int count = check_counts(trial, err);
    if (count < 0)
        return count;
    AUTO_LIST StringList names = {0};
    TrialPod holder = {.has_gpu = true, "exec sleep 3600", "ls /dev/nvidia[0-9]*"};
    while ((int)names.count < count && names.count < HOLDER_LIMIT) {
        list_printf(&names, "gpu-%zu", names.count + 1);
        holder.name = names.items[names.count - 1];
        if (trial_pod_create(trial, &holder, err) < 0)
            return error_code(err);
    }
    for (size_t i = 0; i < names.count; i++) {
        if (trial_pod_await(trial, names.items[i], POD_READY, NULL, err) < 0)
            return error_code(err);
    }
    holder.name = "one-too-many";
    if (count <= HOLDER_LIMIT && (trial_pod_create(trial, &holder, err) < 0 ||
                                  trial_pod_await(trial, holder.name, POD_REFUSED, NULL, err) < 0))
        return error_code(err);
    buffer_printf(ret, "%zu of the node's %d %s are held by running pods%s", names.count, count,
                  trial->resource, count <= HOLDER_LIMIT ? ", and one pod more waits" : "");
    return 0;
}

/* A pod cannot read its own limit, so it starts processes until it is refused one. */
int check_pid_limit(Trial *trial, Buffer *ret, Error *err)
{
    AUTO_FREE char *script = xasprintf("n=0; while [ $n -lt %d ]; do sleep 600 & n=$((n + 1)); "
                                       "echo $n >/dev/termination-log; done",
                                       TRIAL_PID_LIMIT + PID_SLACK);
    AUTO_JSON cJSON *pod = NULL;
    if (trial_pod_create(trial, &(TrialPod){"pids", .script = script}, err) < 0 ||
        trial_pod_await(trial, "pids", POD_ENDED, &pod, err) < 0)
        return error_code(err);
    const char *message = json_string(trial_pod_state(pod), "terminated.message");
    long started = message ? strtol(message, NULL, 10) : 0;
    if (started == 0)
        return trial_pod_explain(pod, err);
    if (started > TRIAL_PID_LIMIT || started < TRIAL_PID_LIMIT - PID_SLACK) {
        (void)error_set(err, -EIO, "a pod could start %ld processes under a podPidsLimit of %d",
                        started, TRIAL_PID_LIMIT);
        return error_fix(err, "look for a --pod-max-pids among the kubelet's flags, and for a "
                              "script that edits its config");
    }
    buffer_printf(ret, "a pod could start %ld processes, and no more, under a podPidsLimit of %d",
                  started, TRIAL_PID_LIMIT);
    return 0;
}
