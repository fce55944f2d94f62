#include "offer/plugins.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "net/grpc_client.h"
#include "offer/pod_resources.h"

/* The kubelet opens its stream just after it has answered a registration. */
#define REGISTER_AGAIN_MS (2 * SECOND_MS)
#define QUICK_LOOK_MS 10
#define SLOW_LOOK_MS SECOND_MS
/* A plugin makes its socket first, and registers a little later. */
#define RIVAL_WATCH_MS (15 * SECOND_MS)
#define RIVAL_QUICK_LOOK_MS 250
#define RIVAL_SLOW_LOOK_MS (30 * SECOND_MS)
/* Nothing on the node announces the end of a pod. */
#define RELEASE_LOOK_MS (3 * SECOND_MS)

int plugins_open(Plugins *ret, Error *err)
{
    *ret = (Plugins){.change_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                     .directory_fd = file_events_open(PLUGIN_DIRECTORY, err)};
    if (ret->change_fd < 0)
        return error_errno(err, -errno, "make an event descriptor");
    return ret->directory_fd < 0 ? error_code(err) : 0;
}

static void unconfirm(Plugins *plugins)
{
    if (plugins->confirmed || !plugins->unconfirmed_since_ms)
        plugins->unconfirmed_since_ms = clock_now_ms();
    plugins->confirmed = false;
}

static Resource *find_resource(Resources *resources, const char *name)
{
    for (size_t i = 0; i < resources->count; i++) {
        if (text_equal(resources->items[i].name, name))
            return &resources->items[i];
    }
    return NULL;
}

static cJSON *positions_of(Plugins *plugins, const char *instance_id)
{
    if (!plugins->positions)
        plugins->positions = device_ids_load(instance_id);
    return plugins->positions;
}

/* Gives the devices that pods hold the IDs that those pods know. */
static void keep_held_ids(Plugins *plugins, const char *instance_id, Resources *resources)
{
    cJSON *positions = positions_of(plugins, instance_id);
    AUTO_LIST StringList held = {0};
    Error err = {0};
    device_ids_read_held(positions, &held);
    list_clear(&plugins->old_ids);
    bool changed = device_ids_keep_held(resources, &held, positions, &plugins->old_ids);
    if (changed || plugins->positions_unsaved)
        plugins->positions_unsaved = device_ids_save(instance_id, positions, &err) < 0;
    if (changed && plugins->positions_unsaved)
        log_error(&err);
}

static void withhold_free(Plugins *plugins, Resources *resources)
{
    list_clear(&plugins->old_ids);
    device_ids_read_held(plugins->positions, &plugins->old_ids);
    for (Resource *each = resources->items; each < resources->items + resources->count; each++) {
        for (size_t i = 0; i < each->count; i++)
            each->devices[i].healthy &= list_contains(&plugins->old_ids, each->devices[i].id);
    }
}

/* Empties resources. With none, every socket is closed. */
static void replace_resources(Plugins *plugins, Resources *resources)
{
    for (size_t i = 0; i < plugins->count;) {
        Plugin *plugin = plugins->slots[i].plugin;
        Resource *next = find_resource(resources, plugin_resource(plugin)->name);
        if (!next || !resource_equal(next, plugin_resource(plugin)))
            unconfirm(plugins);
        if (next) {
            plugin_update(plugin, next);
            i++;
        } else {
            plugin_free(&plugin);
            plugins->slots[i] = plugins->slots[--plugins->count];
        }
    }
    for (size_t i = 0; i < resources->count; i++) {
        if (!resources->items[i].name)
            continue;
        ARRAY_APPEND(plugins->slots, plugins->count)->plugin =
            plugin_new(&resources->items[i], plugins->change_fd);
        unconfirm(plugins);
    }
}

/*
 * A kubelet that has just started lists no pods, so its answer alone frees nothing. But once it
 * knows them all, this call makes it forget the devices of those that have ended, and a new list of
 * devices makes it save its checkpoint, which is what keeps an old ID.
 */
static void release_old_ids(Plugins *plugins)
{
    AUTO_KUBELET_DEVICES KubeletDevices held = {0};
    Error ignored = {0};
    bool answered = pod_resources_held(plugins->kubelet_root, &held, &ignored) == 0;
    bool all_held = true;
    for (size_t i = 0; answered && i < plugins->old_ids.count && all_held; i++)
        all_held = kubelet_devices_have(&held, plugins->old_ids.items[i]);
    for (size_t i = 0; i < plugins->count && !all_held; i++)
        plugin_list_again(plugins->slots[i].plugin);
    plugins->next_release_ms = clock_now_ms() + RELEASE_LOOK_MS;
}

static bool lists_exactly(const KubeletDevices *allocatable, const Resource *resource)
{
    size_t listed = 0;
    for (size_t i = 0; i < allocatable->count; i++) {
        const KubeletDevice *known = &allocatable->items[i];
        if (!text_equal(known->resource, resource->name))
            continue;
        const OfferedDevice *device = resource_find(resource, known->id);
        if (!device || !device->healthy || !text_equal(device->id, known->id))
            return false;
        listed++;
    }
    return listed == resource_count_healthy(resource);
}

/* A pod that is scheduled on a device that the kubelet does not list yet would be rejected. */
static void confirm(Plugins *plugins, int64_t *wake_ms)
{
    AUTO_KUBELET_DEVICES KubeletDevices allocatable = {0};
    Error ignored = {0};
    plugins->confirmed =
        pod_resources_allocatable(plugins->kubelet_root, &allocatable, &ignored) == 0;
    for (size_t i = 0; i < plugins->count && plugins->confirmed; i++)
        plugins->confirmed = lists_exactly(&allocatable, plugin_resource(plugins->slots[i].plugin));
    int64_t now_ms = clock_now_ms();
    if (!plugins->confirmed)
        clock_wake_by(wake_ms, now_ms + (now_ms - plugins->unconfirmed_since_ms < 3 * SECOND_MS
                                             ? QUICK_LOOK_MS
                                             : SLOW_LOOK_MS));
}

static void try_to_register(Plugins *plugins, PluginSlot *slot)
{
    Error err = {0};
    int r = plugin_register(slot->plugin, &err);
    if (r == 0)
        log_info("registered %s", plugin_resource(slot->plugin)->name);
    else if (r != -ENOTCONN)
        log_error(&err);
    /* Making the socket is no news. */
    if (r != -ENOTCONN)
        (void)file_events_wait(plugins->directory_fd, 0);
    slot->next_try_ms = clock_now_ms() + REGISTER_AGAIN_MS;
    plugins->unconfirmed_since_ms = clock_now_ms();
}

void plugins_tend(Plugins *plugins, int64_t *wake_ms)
{
    eventfd_t count = 0;
    (void)eventfd_read(plugins->change_fd, &count);
    bool directory_changed = file_events_wait(plugins->directory_fd, 0);
    if (directory_changed) {
        plugins->rival_watch_ends_ms = clock_now_ms() + RIVAL_WATCH_MS;
        plugins->next_look_ms = 0;
    }
    bool followed = plugins->count > 0;
    for (PluginSlot *slot = plugins->slots; slot < plugins->slots + plugins->count; slot++) {
        if (plugin_is_followed(slot->plugin))
            continue;
        followed = false;
        unconfirm(plugins);
        if (!file_exists(PLUGIN_DIRECTORY "/" KUBELET_SOCKET_NAME))
            continue;
        if (clock_left_ms(slot->next_try_ms) == 0 ||
            (directory_changed && !plugin_is_listening(slot->plugin)))
            try_to_register(plugins, slot);
        clock_wake_by(wake_ms, slot->next_try_ms);
    }
    if (followed && !plugins->confirmed)
        confirm(plugins, wake_ms);
    if (!followed || plugins->old_ids.count == 0)
        return;
    if (clock_left_ms(plugins->next_release_ms) == 0)
        release_old_ids(plugins);
    clock_wake_by(wake_ms, plugins->next_release_ms);
}

OfferState plugins_offer(Plugins *plugins, const Offer *offer, int64_t *wake_ms)
{
    AUTO_RESOURCES Resources resources = {0};
    if (offer->offerer == OFFERER_PLUGIN && offer->inventory) {
        offer_make(&offer->config->gpu, offer->inventory, &resources);
        if (offer->is_withheld)
            resources_withhold(&resources);
        keep_held_ids(plugins, offer->facts->instance_id, &resources);
        if (offer->withholds_free)
            withhold_free(plugins, &resources);
    }
    replace_resources(plugins, &resources);
    plugins_tend(plugins, wake_ms);
    return (OfferState){plugins->count > 0, plugins->confirmed, .is_known = plugins->confirmed};
}

void plugins_close(Plugins *plugins)
{
    replace_resources(plugins, &(Resources){0});
}

/* NVIDIA's plugin is known by its socket, even where ours has registered after it. */
static bool is_nvidias_socket(const char *name)
{
    AUTO_FREE char *path = xasprintf(PLUGIN_DIRECTORY "/%s", name);
    AUTO_GRPC GrpcClient *client = NULL;
    Error ignored = {0};
    return (text_after(name, "nvidia-gpu") || text_after(name, "nvidia-mig-")) &&
           grpc_connect(path, clock_now_ms(), &client, &ignored) == 0;
}

/* Another plugin may use the UUIDs too. Once the kubelet has taken our list, any other is its. */
static bool is_ours(Plugins *plugins, const char *instance_id, const char *id)
{
    for (size_t i = 0; i < plugins->count; i++) {
        if (resource_find(plugin_resource(plugins->slots[i].plugin), id))
            return true;
    }
    return !plugins->confirmed && device_id_is_ours(positions_of(plugins, instance_id), id);
}

bool plugins_find_rival(Plugins *plugins, const char *instance_id, int64_t *wake_ms)
{
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    bool has_others = false;
    (void)file_list_directory(PLUGIN_DIRECTORY, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (is_nvidias_socket(name))
            return true;
        has_others |=
            !text_after(name, PLUGIN_SOCKET_PREFIX) && !text_after(name, "kubelet") && *name != '.';
    }
    if (!has_others)
        return false;
    int64_t now_ms = clock_now_ms();
    bool is_due = now_ms >= plugins->next_look_ms || plugins->count == 0;
    if (is_due)
        plugins->next_look_ms =
            now_ms +
            (now_ms < plugins->rival_watch_ends_ms ? RIVAL_QUICK_LOOK_MS : RIVAL_SLOW_LOOK_MS);
    clock_wake_by(wake_ms, plugins->next_look_ms);

    AUTO_KUBELET_DEVICES KubeletDevices allocatable = {0};
    if (is_due)
        (void)pod_resources_allocatable(plugins->kubelet_root, &allocatable, &ignored);
    for (size_t i = 0; i < allocatable.count; i++) {
        if (pod_resources_is_gpu(allocatable.items[i].resource) &&
            !is_ours(plugins, instance_id, allocatable.items[i].id))
            return true;
    }
    return false;
}
