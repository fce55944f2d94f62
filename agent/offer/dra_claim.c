#include "offer/dra_claim.h"

#include "base/spelling.h"
#include "types/config.h"

#define CONFIG_VERSION "resource.nvidia.com/v1beta1"
#define OTHER_DRIVER_FIX                                                                           \
    "remove it, or run NVIDIA's DRA driver on nodes with gpu.devicePlugin: none"

bool dra_result_is_ours(const cJSON *result)
{
    return text_equal(json_string(result, "driver"), DRA_DRIVER);
}

static int refuse(const char *what, const char *name, Error *err)
{
    (void)error_set(err, -ENOTSUP, "gpuboot does not support the %s %.100s of its config", what,
                    name ? name : "(none)");
    return error_fix(err, OTHER_DRIVER_FIX);
}

static int check_keys(const cJSON *object, const char *path, const char *known, Error *err)
{
    const cJSON *member = NULL;
    if (object && !cJSON_IsObject(object) && !cJSON_IsNull(object))
        return refuse("value of", path, err);
    cJSON_ArrayForEach (member, object) {
        AUTO_FREE char *name = xasprintf("%s%s%s", path, *path ? "." : "", member->string);
        if (!cJSON_IsNull(member) && !spelling_is_listed(known, member->string))
            return refuse("field", name, err);
    }
    return 0;
}

/* How a GPU is shared is the node's setting, so a config can only agree with it. */
static int check_sharing(const cJSON *sharing, bool uses_mps, Error *err)
{
    const cJSON *slicing = json_member(sharing, "timeSlicingConfig"),
                *interval = json_member(slicing, "interval");
    const char *strategy = json_string(sharing, "strategy");
    if (check_keys(sharing, "sharing", "strategy timeSlicingConfig mpsConfig", err) < 0 ||
        check_keys(slicing, "sharing.timeSlicingConfig", "interval", err) < 0)
        return error_code(err);
    if (!cJSON_IsObject(sharing))
        return 0;
    if (!strategy || !spelling_is_listed("TimeSlicing MPS", strategy))
        return refuse("sharing.strategy", strategy, err);
    if (text_equal(strategy, "MPS") != uses_mps) {
        (void)error_set(
            err, -ENOTSUP,
            "its config asks for the sharing.strategy %s, and this node's GPUs are %sunder MPS",
            strategy, uses_mps ? "" : "not ");
        return error_fix(err, "remove it, or use nodes whose gpu.sharing.mode is %smps",
                         uses_mps ? "not " : "");
    }
    if (interval && !text_equal(cJSON_GetStringValue(interval), "Default"))
        return refuse("sharing.timeSlicingConfig.interval", cJSON_GetStringValue(interval), err);
    return check_keys(json_member(sharing, "mpsConfig"), "sharing.mpsConfig", "", err);
}

/* A request's name also stands for each of its subrequests. */
static bool names_request(const cJSON *config, const char *request)
{
    AUTO_LIST StringList names = {0};
    AUTO_FREE char *parent = xstrndup(request, strcspn(request, "/"));
    json_strings(config, "requests", &names);
    return list_contains(&names, request) || list_contains(&names, parent);
}

/* A claim's own beats its class's, and a later one an earlier. */
static int check_config(const cJSON *configs, const char *request, const char *own_kind,
                        bool uses_mps, Error *err)
{
    const cJSON *config = NULL, *chosen = NULL;
    cJSON_ArrayForEach (config, configs) {
        const char *kind = json_string(config, "opaque.parameters.kind");
        const char *version = json_string(config, "opaque.parameters.apiVersion");
        bool is_for_all = cJSON_GetArraySize(json_member(config, "requests")) == 0;
        if (!text_equal(json_string(config, "opaque.driver"), DRA_DRIVER) ||
            (!is_for_all && !names_request(config, request)))
            continue;
        if (!text_equal(version, CONFIG_VERSION))
            return refuse("apiVersion", version, err);
        if (!kind || !spelling_is_listed("GpuConfig MigDeviceConfig", kind))
            return refuse("kind", kind, err);
        if (!text_equal(kind, own_kind) && !is_for_all) {
            (void)error_set(err, -EINVAL, "its config is a %s, and its device takes a %s", kind,
                            own_kind);
            return error_fix(err, "correct the config's kind or its requests");
        }
        if (text_equal(kind, own_kind) && (text_equal(json_string(config, "source"), "FromClaim") ||
                                           !text_equal(json_string(chosen, "source"), "FromClaim")))
            chosen = config;
    }
    const cJSON *parameters = json_at(chosen, "opaque.parameters");
    if (check_keys(parameters, "", "apiVersion kind sharing", err) < 0)
        return error_code(err);
    return check_sharing(json_member(parameters, "sharing"), uses_mps, err);
}

/* Kubernetes 1.34 does not copy a request's tolerations into its result. */
static bool has_tolerations(const cJSON *claim, const char *request)
{
    const cJSON *requests = json_at(claim, "spec.devices.requests"), *each = NULL, *choice = NULL;
    cJSON_ArrayForEach (each, requests) {
        const char *name = json_string(each, "name"), *rest = name ? text_after(request, name) : "";
        const cJSON *choices = json_member(each, "firstAvailable");
        if (text_equal(name, request))
            return json_at(each, "exactly.tolerations");
        cJSON_ArrayForEach (choice, choices) {
            if (rest && *rest == '/' && text_equal(json_string(choice, "name"), rest + 1))
                return json_member(choice, "tolerations");
        }
    }
    return false;
}

static int check_result(const cJSON *claim, const cJSON *result, const DraStock *stock, Error *err)
{
    const cJSON *configs = json_at(claim, "status.allocation.devices.config");
    const char *name = json_string(result, "device"), *request = json_string(result, "request");
    const cJSON *device = NULL;
    cJSON_ArrayForEach (device, stock->devices) {
        if (text_equal(json_string(device, "name"), name))
            break;
    }
    if (!device || !request) {
        (void)error_set(err, -ENOENT, "the node has no device %.100s", name ? name : "for it");
        return error_fix(err,
                         "see the Node's condition GpuNodeReady, and delete the pod and its claim");
    }
    /* These two ask for a GPU even if it is unfit, as a diagnosis does. */
    if (json_member(stock->faults, name) && !json_bool(result, "adminAccess", false) &&
        !has_tolerations(claim, request)) {
        json_to_error(json_member(stock->faults, name), err);
        return error_wrap(err, "its device %s is withdrawn", name);
    }
    bool is_mig = text_equal(json_string(device, "attributes.type.string"), "mig");
    return check_config(configs, request, is_mig ? "MigDeviceConfig" : "GpuConfig", stock->uses_mps,
                        err);
}

int dra_claim_check(const cJSON *claim, const DraStock *stock, Error *err)
{
    const cJSON *allocated = json_at(claim, "status.allocation.devices");
    const cJSON *results = json_member(allocated, "results"), *result = NULL;
    if (!allocated) {
        (void)error_set(err, -ENOENT, "it has not been allocated");
        return error_fix(err, "delete the pod, and let the scheduler place it");
    }
    cJSON_ArrayForEach (result, results) {
        const char *request = json_string(result, "request");
        if (dra_result_is_ours(result) && check_result(claim, result, stock, err) < 0)
            return error_wrap(err, "the request %.100s", request ? request : "with no name");
    }
    return 0;
}
