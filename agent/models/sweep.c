#include "models/sweep.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/log.h"
#include "models/mounts.h"
#include "models/shelf.h"
#include "state/records.h"

#define LUSTRE_MAGIC 0x0BD00BD0

static void list_directories(const ModelPlaces *places, StringList *ret)
{
    AUTO_JSON cJSON *record = state_load(STATE_MODEL_DIRECTORIES, places->instance_id);
    json_strings(record, "paths", ret);
    /* `prepare` fills the default one, on another instance. */
    const char *more[] = {places->directory, MODEL_DEFAULT_DIRECTORY};
    for (size_t i = 0; i < ARRAY_SIZE(more); i++) {
        if (!list_contains(ret, more[i]))
            list_add(ret, more[i]);
    }
}

int sweep_remember(const ModelPlaces *places, Error *err)
{
    AUTO_LIST StringList paths = {0};
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    list_directories(places, &paths);
    json_set(record, "paths", json_from_list(&paths));
    return state_save(STATE_MODEL_DIRECTORIES, places->instance_id, record, err);
}

/* Other nodes' models may be there, and their containers cannot be seen. */
static bool is_shared(const char *directory)
{
    struct statfs volume;
    return statfs(directory, &volume) == 0 &&
           (volume.f_type == NFS_SUPER_MAGIC || volume.f_type == LUSTRE_MAGIC ||
            volume.f_type == FUSE_SUPER_MAGIC);
}

/* By its text or by a link, a directory can have several names. */
static bool is_named(const ModelPlaces *places, const char *directory, const char *name)
{
    AUTO_FREE char *here = realpath(directory, NULL);
    AUTO_FREE char *current = realpath(places->directory, NULL);
    for (size_t i = 0; i < places->config->model_count && text_equal(here, current); i++) {
        if (text_equal(places->config->models[i].name, name))
            return true;
    }
    return false;
}

static void find_in_directory(const ModelPlaces *places, const char *directory, StringList *ret)
{
    AUTO_LIST StringList entries = {0};
    Error absent = {0};
    if (is_shared(directory) || file_list_directory(directory, &entries, &absent) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *suffix = strchr(entry + 1, '.');
        if (*entry != '.' || !suffix)
            continue;
        AUTO_FREE char *name = xstrndup(entry + 1, (size_t)(suffix - entry - 1));
        AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
        AUTO_FREE char *boots_mark = xasprintf("%s/%s/" PARTIAL_BOOT_MARK, directory, entry);
        bool is_unwanted = !is_named(places, directory, name);
        if (text_after(suffix, RETIRED_SUFFIX) ||
            (is_unwanted && text_equal(suffix, PARTIAL_SUFFIX) && file_exists(boots_mark)))
            list_printf(ret, "%s/%s", directory, entry);
        if (!is_unwanted || !text_equal(suffix, RECORD_SUFFIX))
            continue;
        Shelf shelf = shelf_look(path, NULL);
        if (shelf.state == SHELF_OUTDATED && !shelf.is_by_hand)
            list_add(ret, path);
    }
}

static void find_points(const Config *config, StringList *ret)
{
    AUTO_LIST StringList points = {0};
    AUTO_LIST StringList wanted = {0};
    for (size_t i = 0; i < config->model_count; i++)
        list_adopt(&wanted, model_id(&config->models[i]));
    file_find(&points, MODEL_POINT_DIRECTORY "/*");
    for (size_t i = 0; i < points.count; i++) {
        if (!text_ends_with(points.items[i], MODEL_MARK_SUFFIX) &&
            !list_contains(&wanted, path_name(points.items[i])))
            list_add(ret, points.items[i]);
    }
}

static void find_leftovers(const ModelPlaces *places, StringList *ret)
{
    AUTO_LIST StringList directories = {0};
    find_points(places->config, ret);
    list_directories(places, &directories);
    for (size_t i = 0; i < directories.count; i++)
        find_in_directory(places, directories.items[i], ret);
}

void sweep_unfinished(const ModelPlaces *places)
{
    for (size_t i = 0; i < places->config->model_count; i++) {
        AUTO_FREE char *path =
            xasprintf("%s/.%s" PARTIAL_SUFFIX, places->directory, places->config->models[i].name);
        Error err = {0};
        if (file_remove_tree(path, &err) < 0)
            log_error(&err);
    }
}

bool sweep_has_work(const ModelPlaces *places)
{
    AUTO_LIST StringList leftovers = {0};
    find_leftovers(places, &leftovers);
    return leftovers.count > 0;
}

/* Returns 1 if that has left more to sweep. */
static int remove_leftover(const char *path, Error *err)
{
    if (path_is_within(path, MODEL_POINT_DIRECTORY)) {
        AUTO_FREE char *mark = xasprintf("%s" MODEL_MARK_SUFFIX, path);
        (void)umount2(path, MNT_DETACH);
        if (file_remove(mark, err) < 0)
            return error_code(err);
        return rmdir(path) < 0 ? file_failure(err, -errno, "remove", path) : 0;
    }
    if (*path_name(path) == '.')
        return file_remove_tree(path, err);
    /* By way of another name, so that it is never there in part. */
    log_info("removing the model %s, which the document no longer names", path);
    return shelf_retire(path, err) < 0 ? error_code(err) : 1;
}

bool sweep(const ModelPlaces *places)
{
    AUTO_LIST StringList leftovers = {0};
    bool is_kept = false, has_more = false;
    find_leftovers(places, &leftovers);
    for (size_t i = 0; i < leftovers.count; i++) {
        Error err = {0};
        bool is_mounted = mounts_have(leftovers.items[i]);
        int r = is_mounted ? 0 : remove_leftover(leftovers.items[i], &err);
        if (r < 0)
            log_error(&err);
        is_kept |= is_mounted;
        has_more |= r > 0;
    }
    return has_more ? sweep(places) : is_kept;
}
