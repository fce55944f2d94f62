#include "boot/changes.h"

#include "offer/device_ids.h"
#include "state/records.h"
#include "state/warnings.h"

static const char *const sharing_keys[] = {"sharing", "mig"};

static bool pods_hold_gpus(const char *instance_id)
{
    AUTO_JSON cJSON *positions = device_ids_load(instance_id);
    AUTO_LIST StringList held = {0};
    device_ids_read_held(positions, &held);
    return held.count > 0;
}

static void copy_sharing(const cJSON *from, cJSON *to)
{
    for (size_t i = 0; i < ARRAY_SIZE(sharing_keys); i++) {
        cJSON_DeleteItemFromObjectCaseSensitive(to, sharing_keys[i]);
        if (json_member(from, sharing_keys[i]))
            json_set(to, sharing_keys[i],
                     cJSON_Duplicate(json_member(from, sharing_keys[i]), true));
    }
}

static void keep_sharing(Config *config, const char *instance_id, const cJSON *in_force)
{
    const cJSON *gpu = json_at(config->document, "spec.gpu");
    bool differs = false;
    for (size_t i = 0; i < ARRAY_SIZE(sharing_keys); i++)
        differs |=
            !json_equal(json_member(gpu, sharing_keys[i]), json_member(in_force, sharing_keys[i]));
    if (!gpu || !differs || !pods_hold_gpus(instance_id))
        return;

    warning_publish("SharingNotChanged", "pods hold this node's GPUs, so gpu.sharing and gpu.mig "
                                         "stay as they were; replace the node to change them");
    cJSON *document = TAKE(config->document), *origins = TAKE(config->origins);
    config_clear(config);
    copy_sharing(in_force, json_at(document, "spec.gpu"));
    config_open(config, document, origins);
}

static void add_missing(const StringList *from, const StringList *in, const char *suffix,
                        Buffer *command)
{
    for (size_t i = 0; i < from->count; i++) {
        if (!list_contains(in, from->items[i]))
            buffer_printf(command, " %s%s", from->items[i], suffix);
    }
}

static void compare_taints(const StringList *wanted, const cJSON *in_force)
{
    AUTO_LIST StringList registered = {0};
    AUTO_BUFFER Buffer arguments = {0};
    json_strings(in_force, "taints", &registered);
    add_missing(&registered, wanted, "-", &arguments);
    add_missing(wanted, &registered, "", &arguments);
    if (arguments.size > 0)
        warning_publish("TaintsNotApplied",
                        "the taints have changed, and a node may set its own only as it "
                        "registers; run kubectl taint node NAME%s",
                        arguments.data);
}

int changes_reconcile(Boot *boot, Error *err)
{
    const char *instance_id = boot->facts.instance_id;
    AUTO_JSON cJSON *in_force = boot->first_join ? NULL : state_load(STATE_IN_FORCE, instance_id);
    if (in_force) {
        compare_taints(&boot->config.kubelet.taints, in_force);
        keep_sharing(&boot->config, instance_id, in_force);
    } else {
        in_force = cJSON_CreateObject();
        json_set(in_force, "taints", json_from_list(&boot->config.kubelet.taints));
    }
    copy_sharing(json_at(boot->config.document, "spec.gpu"), in_force);
    return state_save(STATE_IN_FORCE, instance_id, in_force, err) < 0 ? error_code(err) : 0;
}
