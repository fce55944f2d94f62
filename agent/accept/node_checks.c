#include "accept/node_checks.h"

#include "accept/pods.h"
#include "base/process.h"
#include "boot/steps.h"
#include "kube/node_patch.h"
#include "kube/objects.h"

/* The kubelet can list the GPUs a moment before gpuboot's condition says so. */
#define EARLY_LOOKS_ALLOWED 3

/* ret gets the first one of the pool, if there is any. */
static int get_own(Trial *trial, const char *kind, cJSON **ret, Error *err)
{
    AUTO_FREE char *selector = xasprintf("--selector=karpenter.sh/nodepool=%s", trial->name);
    AUTO_JSON cJSON *list = NULL;
    if (trial_kubectl(trial, ARGV("get", kind, selector), NULL, &list, err) < 0)
        return error_code(err);
    cJSON_Delete(*ret);
    *ret = cJSON_DetachItemFromArray(json_member(list, "items"), 0);
    return 0;
}

int trial_read_node(Trial *trial, Error *err)
{
    return get_own(trial, "nodes", &trial->node, err);
}

static const char *message_of(const cJSON *object, const char *condition)
{
    const char *message = json_string(kube_condition(object, condition), "message");
    return text_is_empty(message) ? "it does not say why" : message;
}

static int explain_no_claim(Trial *trial, Error *err)
{
    AUTO_JSON cJSON *class = NULL;
    if (trial_kubectl(trial, ARGV("get", "ec2nodeclasses.karpenter.k8s.aws", trial->name), NULL,
                      &class, err) < 0)
        return 0;
    if (text_equal(json_string(kube_condition(class, "Ready"), "status"), "False")) {
        (void)error_set(err, -EINVAL, "Karpenter cannot use the EC2NodeClass: %s",
                        message_of(class, "Ready"));
        return error_fix(err, "give the right --role, --subnet, --security-group and --ami");
    }
    (void)error_set(err, -EAGAIN, "Karpenter has made no NodeClaim");
    (void)error_fix(err, "see Karpenter's log");
    return 0;
}

/* Karpenter deletes a claim at once if EC2 has no capacity or quota, and leaves only an event. */
static bool explain_refusal(const Trial *trial, Error *err)
{
    AUTO_JSON cJSON *events = NULL;
    const cJSON *event = NULL;
    const char *message = NULL;
    Error says_nothing = {0};
    (void)trial_kubectl(trial,
                        ARGV("get", "events", "--all-namespaces",
                             "--field-selector=reason=InsufficientCapacityError"),
                        NULL, &events, &says_nothing);
    cJSON_ArrayForEach (event, json_member(events, "items")) {
        const char *claim = json_string(event, "involvedObject.name");
        if (claim && text_after(claim, trial->name))
            message = json_string(event, "message");
    }
    if (!message)
        return false;
    (void)error_set(err, -EAGAIN, "EC2 has launched no instance: %s", message);
    (void)error_fix(err, "try another --instance-type or --subnet, or raise the account's quota");
    return true;
}

static void explain_claim(const Trial *trial, const cJSON *claim, Error *err)
{
    const char *provider = json_string(claim, "status.providerID"),
               *id = provider ? strrchr(provider, '/') : NULL;
    const char *bundle = trial->recipe->config.report.bundle;
    if (!id) {
        (void)error_set(err, -EAGAIN, "Karpenter has launched no instance: %s",
                        message_of(claim, "Launched"));
        (void)error_fix(err, "see Karpenter's log, or try another --instance-type");
        return;
    }
    (void)error_set(err, -EAGAIN, "the instance %s has not joined", id + 1);
    (void)error_fix(err,
                    "its console says why: aws ec2 get-console-output --latest --output text "
                    "--instance-id %s%s%s",
                    id + 1, bundle ? ", and so does its bundle in " : "", bundle ? bundle : "");
}

static int look_for_join(Trial *trial, void *context, Error *err)
{
    bool *has_had_claim = context;
    AUTO_JSON cJSON *claim = NULL;
    if (trial_read_node(trial, err) < 0)
        return 0;
    if (trial->node) {
        (void)error_set(err, -EAGAIN, "the Node %s is not Ready: %s",
                        json_string(trial->node, "metadata.name"),
                        message_of(trial->node, "Ready"));
        (void)error_fix(err, "see whether the CNI's pod runs there; it must tolerate every taint");
        return kube_is(trial->node, "Ready");
    }
    if (get_own(trial, "nodeclaims.karpenter.sh", &claim, err) < 0)
        return 0;
    if (!json_string(claim, "status.providerID") && explain_refusal(trial, err))
        return 0;
    if (claim)
        explain_claim(trial, claim, err);
    /* Karpenter deletes a claim that has failed, and what that one said is still the cause. */
    *has_had_claim |= claim != NULL;
    return *has_had_claim ? 0 : explain_no_claim(trial, err);
}

int check_join(Trial *trial, Buffer *ret, Error *err)
{
    if (trial_await(trial, look_for_join, &(bool){false}, err) < 0)
        return error_code(err);
    buffer_printf(ret, "%s is Ready, %lld s after the pool was made",
                  json_string(trial->node, "metadata.name"),
                  (long long)((clock_now_ms() - trial->start_ms) / SECOND_MS));
    return 0;
}

static bool is_waiting_reason(const char *reason)
{
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (text_equal(boot_steps[id].waiting_reason, reason))
            return true;
    }
    return false;
}

static int look_for_gate(Trial *trial, void *context, Error *err)
{
    int *early_looks = context;
    if (trial_read_node(trial, err) < 0)
        return 0;
    if (kube_is(trial->node, GPU_CONDITION))
        return 1;
    const char *reason = json_string(kube_condition(trial->node, GPU_CONDITION), "reason");
    const char *offered = cJSON_GetStringValue(
        json_member(json_at(trial->node, "status.allocatable"), trial->resource));
    if (!reason) {
        (void)error_set(err, -EAGAIN, "the pool has no Node with the condition " GPU_CONDITION);
        (void)error_fix(
            err, "use an AMI that has gpuboot, or give --url; the instance's console may say more");
        return 0;
    }
    (void)error_set(err, -EIO, "%s: %s", reason, message_of(trial->node, GPU_CONDITION));
    if (!is_waiting_reason(reason))
        return error_code(err);
    *early_looks = kube_count(offered) > 0 ? *early_looks + 1 : 0;
    if (*early_looks <= EARLY_LOOKS_ALLOWED)
        return 0;
    (void)error_wrap(err, "the node offers GPUs before it is ready");
    return error_fix(err, "keep every other device plugin off these nodes");
}

int check_gate(Trial *trial, Buffer *ret, Error *err)
{
    AUTO_JSON cJSON *events = NULL;
    if (trial_await(trial, look_for_gate, &(int){0}, err) < 0 ||
        trial_pod_await(trial, CUDA_POD, POD_STARTED, NULL, err) < 0 ||
        trial_kubectl(
            trial,
            ARGV("get", "events",
                 "--field-selector=reason=ErrImageNeverPull,involvedObject.name=" CUDA_POD),
            NULL, &events, err) < 0)
        return error_code(err);
    if (cJSON_GetArraySize(json_member(events, "items")) > 0) {
        (void)error_set(err, -EIO, "a pod was given a GPU before the node had its image");
        return error_fix(err, "keep every other device plugin off these nodes");
    }
    buffer_printf(ret, "a waiting pod got its GPU only after the checks and its image: %s",
                  message_of(trial->node, GPU_CONDITION));
    return 0;
}
