#include "boot/changes.h"

#include <systemd/sd-login.h>

#include "base/clock.h"
#include "base/log.h"
#include "boot/change_rules.h"
#include "node/environment.h"
#include "state/node_report.h"
#include "state/warnings.h"
#include "types/paths.h"

#define REFUSAL "the change of %s is not applied: %s; %s"

static const cJSON *value_of(const Config *config, const Field *field)
{
    return json_at(json_member(config->document, "spec"), field->path);
}

/* NULL for a value that says no more than leaving the field out. */
static const cJSON *unless_default(const cJSON *value, const Field *field)
{
    if (cJSON_IsArray(value) || cJSON_IsObject(value))
        return value->child ? value : NULL;
    AUTO_FREE char *text = !value || cJSON_IsString(value) ? xstrdup(cJSON_GetStringValue(value))
                                                           : json_compact(value);
    return text_equal(text, field->preset) ? NULL : value;
}

static bool has_changed(const Field *field, const Config *wanted, const Config *present)
{
    const cJSON *after = value_of(wanted, field), *before = value_of(present, field);
    if (field->type == FIELD_SECTION)
        return !after != !before;
    return !json_equal(unless_default(after, field), unless_default(before, field));
}

static bool is_origin_of(const cJSON *origin, const Field *field)
{
    const char *below_spec = origin->string ? text_after(origin->string, "spec.") : NULL;
    const char *rest = below_spec ? text_after(below_spec, field->path) : NULL;
    return rest && (!*rest || *rest == '.' || *rest == '[');
}

/* Removes each section that only a refused field had brought. */
static void drop_empty_sections(cJSON *spec, const Config *present)
{
    for (size_t i = config_field_count; i > 0; i--) {
        const Field *field = &config_fields[i - 1];
        cJSON *section = json_at(spec, field->path);
        AUTO_FREE char *outer = xstrndup(field->path, (size_t)(field_name(field) - field->path));
        if (field->live == LIVE_BY_FIELD && section && !section->child && !value_of(present, field))
            cJSON_DeleteItemFromObjectCaseSensitive(json_ensure_object(spec, outer),
                                                    field_name(field));
    }
}

static void put_back(const Field *field, Config *config, const Config *present)
{
    const cJSON *value = value_of(present, field);
    AUTO_FREE char *section = xasprintf("spec.%s", field->path);
    *strrchr(section, '.') = '\0';
    cJSON *document = TAKE(config->document), *origins = TAKE(config->origins);
    config_clear(config);
    if (value)
        json_set(json_ensure_object(document, section), field_name(field),
                 cJSON_Duplicate(value, true));
    else
        cJSON_DeleteItemFromObjectCaseSensitive(json_at(document, section), field_name(field));
    drop_empty_sections(json_member(document, "spec"), present);

    for (cJSON *origin = origins->child, *next; origin; origin = next) {
        next = origin->next;
        if (is_origin_of(origin, field))
            cJSON_Delete(cJSON_DetachItemViaPointer(origins, origin));
    }
    const cJSON *origin = NULL;
    cJSON_ArrayForEach (origin, present->origins) {
        if (is_origin_of(origin, field))
            json_set(origins, origin->string, cJSON_Duplicate(origin, true));
    }
    config_open(config, document, origins);
}

static void turn_down(Boot *boot, LiveChange live, const char *names, const Error *why)
{
    if (why->code == -EAGAIN && !boot->options->second_look) {
        log_info("the change of %s waits until the kubelet is up", names);
        boot->needs_second_look = true;
        return;
    }
    /* The first three had reasons of their own in 0.1.0. */
    warning_publish(live == LIVE_DRIVER      ? "DriverNotChanged"
                    : live == LIVE_TAINTS    ? "TaintsNotApplied"
                    : live == LIVE_IDLE_GPUS ? "SharingNotChanged"
                                             : "ChangeNotApplied",
                    REFUSAL, names, why->message, error_remedy(why));
    list_printf(&boot->refusals, REFUSAL, names, why->message, error_remedy(why));
}

/* Fields of one kind stand or fall together, since they are validated together. */
static void reconcile_kind(Boot *boot, const InForce *in_force, LiveChange live)
{
    AUTO_LIST StringList paths = {0};
    for (const Field *field = config_fields; field < config_fields + config_field_count; field++) {
        if (field->live == live && has_changed(field, &boot->config, &in_force->config))
            list_add(&paths, field->path);
    }
    if (paths.count == 0)
        return;
    AUTO_FREE char *names = list_join(&paths, ", ");
    Error why = {0};
    if (change_rules_judge(live, boot, in_force, &why) == 0) {
        const char *how = live_change_describe(live);
        if (in_force->registered)
            log_info("%s changed. %s", names, text_after(how, "Applied") ? how : "Applied.");
        return;
    }
    for (size_t i = 0; i < paths.count; i++)
        put_back(field_find(paths.items[i]), &boot->config, &in_force->config);
    turn_down(boot, live, names, &why);
}

static bool is_registered(void)
{
    AUTO_NODE_REPORT NodeReport report = {0};
    node_report_read(&report);
    return report.registered;
}

int changes_reconcile(Boot *boot, Error *err)
{
    const char *instance_id = boot->facts.instance_id;
    AUTO_IN_FORCE InForce in_force = {0};
    in_force_load(instance_id, &boot->config, &in_force);
    in_force.registered = !boot->first_join && (in_force.registered || is_registered());

    /* A gpu section that comes or goes is judged first, since its refusal covers all its fields. */
    bool gpu_first = has_changed(field_find("gpu"), &boot->config, &in_force.config);
    if (gpu_first)
        reconcile_kind(boot, &in_force, LIVE_IDLE_GPUS);
    for (LiveChange live = LIVE_APPLIED; live < LIVE_CHANGE_COUNT; live++) {
        if (live != LIVE_IDLE_GPUS || !gpu_first)
            reconcile_kind(boot, &in_force, live);
    }

    /* Before the record forgets what was asked for. */
    if (environment_take_back(json_member(in_force.config.document, "spec"), &boot->config,
                              clock_now_ms() + MINUTE_MS, err) < 0)
        return error_code(err);
    boot->reconciled = true;
    return in_force_save(instance_id, &boot->config, in_force.registered, err);
}

static bool is_run_by_hand(const BootOptions *options)
{
    AUTO_FREE char *unit = NULL;
    (void)sd_pid_get_unit(0, &unit);
    return !options->omitted_steps && !text_equal(unit, BOOT_UNIT);
}

int changes_conclude(Boot *boot, int status, bool *ret_again)
{
    Error err = {0};
    *ret_again = boot->needs_second_look && !boot->options->omitted_steps && is_registered();
    if (boot->reconciled && is_registered() &&
        in_force_save(boot->facts.instance_id, &boot->config, true, &err) < 0)
        log_error(&err);
    if (boot->refusals.count > 0 && !*ret_again && is_run_by_hand(boot->options)) {
        for (size_t i = 0; i < boot->refusals.count; i++)
            log_info("error: %s", boot->refusals.items[i]);
        status = status == EXIT_SUCCESS ? EXIT_FAILURE : status;
    }
    list_clear(&boot->refusals);
    return status;
}
