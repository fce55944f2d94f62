/* The first step: learns what machine this is, and what is asked of it. */
#include "aws/imds.h"
#include "aws/partition.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "boot/auto_scaling.h"
#include "boot/changes.h"
#include "boot/sources.h"
#include "boot/steps.h"
#include "node/kubelet_files.h"
#include "node/survey.h"
#include "state/records.h"
#include "state/store.h"
#include "types/paths.h"

#define IMDS_LABEL_TIMEOUT_MS (30 * SECOND_MS)
#define OPTIONAL_IMDS_TIMEOUT_MS (2 * SECOND_MS)

static int read_identity(Facts *facts, int64_t deadline_ms, Error *err)
{
    AUTO_JSON cJSON *document = NULL;
    if (imds_get_json("dynamic/instance-identity/document", deadline_ms, &document, err) < 0)
        return error_code(err);
    const char *id = json_string(document, "instanceId");
    const char *type = json_string(document, "instanceType");
    const char *region = json_string(document, "region");
    const char *zone = json_string(document, "availabilityZone");
    if (!id || !type || !zone || !region || !region_is_valid(region)) {
        (void)error_set(err, -EBADMSG, "the instance's identity document is incomplete");
        return error_fix(err, "run on EC2, with nothing else answering at the metadata address");
    }
    facts->instance_id = xstrdup(id);
    facts->instance_type = xstrdup(type);
    facts->region = xstrdup(region);
    facts->zone = xstrdup(zone);
    return 0;
}

static int gather_facts(Boot *boot, int64_t deadline_ms, Error *err)
{
    const BootOptions *options = boot->options;
    bool needs_imds = !options->preparing || !options->instance_type;
    int64_t imds_deadline_ms =
        needs_imds ? deadline_ms : clock_within(OPTIONAL_IMDS_TIMEOUT_MS, deadline_ms);
    if (read_identity(&boot->facts, imds_deadline_ms, err) < 0 && needs_imds)
        return options->preparing ? error_fix(err, "away from EC2, give --instance-type")
                                  : error_code(err);
    if (options->instance_type)
        text_replace(&boot->facts.instance_type, options->instance_type);
    survey_machine(&boot->facts, deadline_ms);
    return 0;
}

static int look_up_label(const char *path, char **ret, Error *err)
{
    return imds_get_text(path, clock_now_ms() + IMDS_LABEL_TIMEOUT_MS, ret, err);
}

static int load(Boot *boot, const ConfigInputs *inputs, Error *err)
{
    bool preparing = boot->options->preparing;
    LoadOptions options = {&boot->facts, .read_scripts = sources_are_lost(boot),
                           .cluster_optional = preparing, .imds_lookup = look_up_label,
                           .keep_imds_labels = preparing};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    bool valid = config_load(inputs, &options, &boot->config, &diagnostics);
    const Diagnostic *first = diagnostics_first_error(&diagnostics);
    for (const Diagnostic *each = diagnostics.items; each < diagnostics.items + diagnostics.count;
         each++) {
        AUTO_FREE char *text = diagnostic_describe(each);
        if (each->severity == SEVERITY_WARNING)
            log_warning("%s; %s", text, each->fix);
        else if (each != first)
            log_info("error: %s; %s", text, each->fix);
    }
    if (valid)
        return 0;
    AUTO_FREE char *text = diagnostic_describe(first);
    (void)error_set(err, text_equal(first->code, "imds-unreachable") ? -EIO : -EINVAL, "%s", text);
    return error_fix(err, "%s", first->fix);
}

/* The kubelet's config names the instance, and is written just before the kubelet first starts. */
static bool has_joined(const char *instance_id)
{
    if (!instance_id || !state_is_damaged(STATE_JOINED))
        return state_is_marked(STATE_JOINED, instance_id);
    AUTO_FREE char *config = file_read_text(KUBELET_CONFIG_PATH);
    AUTO_FREE char *script_config = file_read_text(BOOTSTRAP_KUBELET_CONFIG_PATH);
    return (config && strstr(config, instance_id)) ||
           (script_config && strstr(script_config, instance_id));
}

int step_config(Boot *boot, int64_t deadline_ms, Error *err)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_JSON cJSON *handover = NULL;
    if (boot->options->scripts_error)
        return (*err = *boot->options->scripts_error).code;
    boot->bad_input = store_check_versions(err) < 0;
    if (boot->bad_input || gather_facts(boot, deadline_ms, err) < 0)
        return error_code(err);
    if (sources_read(boot, deadline_ms, &inputs, &handover, err) < 0 ||
        load(boot, &inputs, err) < 0) {
        boot->bad_input = err->code == -EINVAL;
        return error_code(err);
    }
    boot->first_join = !has_joined(boot->facts.instance_id);
    if (boot->options->preparing)
        return boot->config.image_count > 0 ? survey_require_containerd(&boot->facts, err) : 0;

    if (survey_require_containerd(&boot->facts, err) < 0 ||
        survey_require_kubelet(&boot->facts, err) < 0 ||
        (handover && sources_save(boot, handover, err) < 0) || changes_reconcile(boot, err) < 0)
        return error_code(err);
    return auto_scaling_find_state(boot, deadline_ms, err);
}
