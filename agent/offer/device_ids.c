#include "offer/device_ids.h"

#include "offer/plugin.h"
#include "state/records.h"

#define CHECKPOINT_PATH PLUGIN_DIRECTORY "/kubelet_internal_checkpoint"

cJSON *device_ids_load(const char *instance_id)
{
    AUTO_JSON cJSON *positions = state_load(STATE_DEVICE_IDS, instance_id);
    return cJSON_IsObject(positions) ? TAKE(positions) : cJSON_CreateObject();
}

int device_ids_save(const char *instance_id, const cJSON *positions, Error *err)
{
    return state_save(STATE_DEVICE_IDS, instance_id, positions, err);
}

/* The ID without its replica. The caller frees it. */
static char *stem_of(const char *id)
{
    const char *mark = strstr(id, "::");
    return xstrndup(id, mark ? (size_t)(mark - id) : strlen(id));
}

/* "0" or "0:2"; NULL for an ID that is not gpuboot's. The caller frees it. */
static char *position_of(const cJSON *positions, const char *id)
{
    AUTO_FREE char *stem = stem_of(id);
    const char *named = text_after(stem, OFFER_POSITION_PREFIX);
    return xstrdup(named ? named : cJSON_GetStringValue(json_member(positions, stem)));
}

bool device_id_is_ours(const cJSON *positions, const char *id)
{
    AUTO_FREE char *position = position_of(positions, id);
    return position != NULL;
}

void device_ids_read_held(const cJSON *positions, StringList *ret)
{
    AUTO_JSON cJSON *checkpoint = NULL;
    Error none = {0};
    (void)json_read_file(CHECKPOINT_PATH, &checkpoint, &none);
    const cJSON *entries = json_at(checkpoint, "Data.PodDeviceEntries");
    const cJSON *entry = NULL, *numa_node = NULL, *id = NULL;
    cJSON_ArrayForEach (entry, entries) {
        const cJSON *by_numa_node = json_member(entry, "DeviceIDs");
        cJSON_ArrayForEach (numa_node, by_numa_node) {
            cJSON_ArrayForEach (id, numa_node) {
                if (cJSON_IsString(id) && device_id_is_ours(positions, id->valuestring))
                    list_add(ret, id->valuestring);
            }
        }
    }
}

static bool is_held(const StringList *held, const char *uuid)
{
    for (size_t i = 0; i < held->count; i++) {
        const char *rest = text_after(held->items[i], uuid);
        if (rest && (!*rest || *rest == ':'))
            return true;
    }
    return false;
}

/* A GPU that has come back at another position cannot have the ID that a pod holds for the old. */
static bool note_position(OfferedDevice *device, const StringList *held, cJSON *positions)
{
    AUTO_FREE char *uuid = stem_of(device->id);
    AUTO_FREE char *known = position_of(positions, device->id);
    if (text_equal(known, offered_position(device)))
        return false;
    if (known && is_held(held, uuid)) {
        free(device->id);
        device->id = offered_id_by_position(device);
        return false;
    }
    json_set_string(positions, uuid, offered_position(device));
    return true;
}

static OfferedDevice *find_device(Resources *resources, const char *position, long replica)
{
    for (Resource *each = resources->items; each < resources->items + resources->count; each++) {
        for (size_t i = 0; i < each->count; i++) {
            if (each->devices[i].replica == replica &&
                text_equal(offered_position(&each->devices[i]), position))
                return &each->devices[i];
        }
    }
    return NULL;
}

static void forget_replaced(Resources *resources, const StringList *held, cJSON *positions)
{
    for (cJSON *entry = positions->child, *next; entry; entry = next) {
        next = entry->next;
        const OfferedDevice *device = find_device(resources, cJSON_GetStringValue(entry), 0);
        if (!is_held(held, entry->string) && !(device && text_after(device->id, entry->string)))
            cJSON_Delete(cJSON_DetachItemViaPointer(positions, entry));
    }
}

bool device_ids_keep_held(Resources *resources, const StringList *held, cJSON *positions,
                          StringList *ret_old)
{
    bool changed = false;
    for (Resource *each = resources->items; each < resources->items + resources->count; each++) {
        for (size_t i = 0; i < each->count; i++)
            changed |= note_position(&each->devices[i], held, positions);
    }
    if (changed)
        forget_replaced(resources, held, positions);

    for (size_t i = 0; i < held->count; i++) {
        const char *id = held->items[i], *mark = strstr(id, "::");
        AUTO_FREE char *position = position_of(positions, id);
        OfferedDevice *device =
            find_device(resources, position, mark ? strtol(mark + 2, NULL, 10) : 0);
        if (device && !text_equal(device->id, id)) {
            text_replace(&device->id, id);
            list_add(ret_old, id);
        }
    }
    return changed;
}
