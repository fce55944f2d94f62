#include "node/edits.h"

#include <sys/stat.h>
#include <time.h>

#include "base/codec.h"
#include "base/file.h"
#include "format/toml.h"
#include "state/files.h"
#include "state/records.h"
#include "state/warnings.h"
#include "types/paths.h"

#define SIZE_LIMIT ((size_t)1 << 20)

static char *read_under(const char *root, const char *path)
{
    AUTO_FREE char *whole = path_under(root, path);
    AUTO_BUFFER Buffer text = {0};
    Error absent = {0};
    return file_read(whole, SIZE_LIMIT, &text, &absent) < 0 ? NULL : buffer_take(&text);
}

static int64_t usec_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* 0 if the file is absent. chmod and chown leave this time alone. */
static int64_t written_usec(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? 0 : usec_of(status.st_mtim);
}

static bool was_written_in_this_boot(const char *path)
{
    struct timespec now, uptime;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return written_usec(path) > usec_of(now) - usec_of(uptime);
}

bool edits_follow_nodeadm(void)
{
    return file_exists(NODEADM_CACHE_PATH);
}

/* nodeadm writes its cache last. A file that was moved into place keeps its old time. */
static bool has_changed_in_this_boot(const char *path, const char *text)
{
    AUTO_FREE char *original = read_under(ORIGINALS_DIRECTORY, path);
    if (original)
        return !text_equal(original, text);
    int64_t cached_usec = written_usec(NODEADM_CACHE_PATH);
    if (was_written_in_this_boot(path))
        return written_usec(path) > cached_usec;
    struct stat status;
    return cached_usec > 0 && lstat(path, &status) == 0 && usec_of(status.st_ctim) > cached_usec;
}

char *edits_find(const char *path)
{
    AUTO_FREE char *present = read_under(NULL, path);
    AUTO_FREE char *written = read_under(WRITTEN_DIRECTORY, path);
    if (!present || text_equal(present, written))
        return read_under(EDITED_DIRECTORY, path);
    return written || has_changed_in_this_boot(path, present) ? TAKE(present) : NULL;
}

/* NULL for other text. */
static cJSON *parse(const NodeFile *file, const char *text)
{
    cJSON *tree = NULL;
    Error invalid = {0};
    if (text && file->kind == NODE_FILE_JSON)
        (void)json_parse(text, strlen(text), &tree, &invalid);
    else if (text && text_ends_with(file->path, ".toml"))
        (void)toml_parse(text, &tree, NULL, &invalid);
    return tree;
}

static void repeat_removals(cJSON *target, const cJSON *before, const cJSON *after)
{
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, before) {
        const cJSON *later = json_member(after, member->string);
        if (!later)
            cJSON_DeleteItemFromObjectCaseSensitive(target, member->string);
        else if (cJSON_IsObject(member) && cJSON_IsObject(later))
            repeat_removals(json_member(target, member->string), member, later);
    }
}

static void repeat_changes(cJSON *target, const cJSON *before, const cJSON *after)
{
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, after) {
        const cJSON *earlier = json_member(before, member->string);
        cJSON *own = json_member(target, member->string);
        if (json_equal(earlier, member))
            continue;
        if (cJSON_IsObject(member) && cJSON_IsObject(own))
            repeat_changes(own, earlier, member);
        else
            json_set(target, member->string, cJSON_Duplicate(member, true));
    }
}

void edits_carry_over(NodeFile *file)
{
    AUTO_FREE char *edited = file ? edits_find(file->path) : NULL;
    AUTO_JSON cJSON *after = edited ? parse(file, edited) : NULL;
    if (!after || !cJSON_IsObject(after))
        return;
    AUTO_FREE char *original = read_under(ORIGINALS_DIRECTORY, file->path);
    AUTO_JSON cJSON *before = parse(file, original);
    AUTO_JSON cJSON *wanted = parse(file, file->content);
    if (file->has_edits && !before)
        return;
    /* With no copy of nodeadm's version, its settings cannot be told from the script's. */
    if (!before && edits_follow_nodeadm())
        before = cJSON_Duplicate(wanted, true);
    /* What a file that is built on the script's version has besides, gpuboot needs there. */
    if (!file->has_edits)
        repeat_removals(wanted, before, after);
    repeat_changes(wanted, before, after);
    free(file->content);
    file->content = file->kind == NODE_FILE_JSON ? json_format(wanted) : toml_format(wanted);
    file->has_edits = true;
}

static bool is_as_wanted(const NodeFile *file, const char *text)
{
    AUTO_JSON cJSON *has = parse(file, text);
    AUTO_JSON cJSON *gets = parse(file, file->content);
    return text_equal(text, file->content) || (has && json_equal(has, gets));
}

static bool loses_an_edit(const NodeFile *file)
{
    AUTO_FREE char *present = read_under(NULL, file->path);
    AUTO_FREE char *written = read_under(WRITTEN_DIRECTORY, file->path);
    if (!present || file->has_edits || is_as_wanted(file, present))
        return false;
    if (written)
        return !text_equal(present, written);
    /* If the node has joined in this boot and left no copy, the file is an earlier release's. */
    return !was_written_in_this_boot(state_path(STATE_JOINED)) &&
           has_changed_in_this_boot(file->path, present);
}

static void name_lost_edit(const char *path)
{
    warning_record("EditLost",
                   "a script's edit of %s is lost; put the setting in the userData's document, "
                   "under kubelet, containerd or instance",
                   path);
}

/* A NULL text removes the copy. */
static int keep_copy(const char *root, const char *path, const char *text, Error *err)
{
    AUTO_FREE char *copy = path_under(root, path);
    return text ? file_write_text(copy, text, 0600, err) : file_remove(copy, err);
}

static int account_for(NodeFile *file, Error *err)
{
    struct stat status;
    if (stat(file->path, &status) == 0)
        file->mode &= status.st_mode | 0600;
    if (loses_an_edit(file))
        name_lost_edit(file->path);
    AUTO_FREE char *edited = file->has_edits ? edits_find(file->path) : NULL;
    return keep_copy(EDITED_DIRECTORY, file->path, edited, err);
}

static bool is_replaced(const NodeFile *file)
{
    return !file->kept && file->kind != NODE_FILE_LINK && file->kind != NODE_FILE_ABSENT_IF_OURS;
}

int edits_write(NodeFiles *files, Error *err)
{
    for (NodeFile *file = files->items; file < files->items + files->count; file++) {
        if (is_replaced(file) && account_for(file, err) < 0)
            return error_code(err);
    }
    int changed = node_files_write(files, NULL, err);
    for (size_t i = 0; i < files->count && changed >= 0; i++) {
        const NodeFile *file = &files->items[i];
        AUTO_FREE char *written = read_under(NULL, file->path);
        if (is_replaced(file) && keep_copy(WRITTEN_DIRECTORY, file->path, written, err) < 0)
            return error_code(err);
    }
    return changed;
}

/* A kept edit outlasts the boot here, so only the record can tell it from gpuboot's own text. */
static bool loses_a_kept_edit(const NodeFile *file, const char *last_digest)
{
    char digest[SHA256_HEX_SIZE];
    AUTO_FREE char *present = read_under(NULL, file->path);
    if (!last_digest || !present || !is_replaced(file) || file->has_edits)
        return false;
    sha256_hex(present, strlen(present), digest);
    return !text_equal(digest, last_digest) && !is_as_wanted(file, present);
}

int edits_write_if_wanted_anew(NodeFiles *files, StateRecord record_name, const char *instance_id,
                               Error *err)
{
    AUTO_JSON cJSON *last = state_load(record_name, instance_id);
    AUTO_JSON cJSON *wanted = cJSON_CreateObject();
    for (NodeFile *file = files->items; file < files->items + files->count; file++) {
        const char *last_digest = cJSON_GetStringValue(json_member(last, file->path));
        char digest[SHA256_HEX_SIZE];
        if (!file->content)
            continue;
        sha256_hex(file->content, strlen(file->content), digest);
        json_set_string(wanted, file->path, digest);
        file->kept |= text_equal(last_digest, digest) && file_exists(file->path);
        if (loses_a_kept_edit(file, last_digest))
            name_lost_edit(file->path);
    }
    int changed = edits_write(files, err);
    return changed < 0 || state_save(record_name, instance_id, wanted, err) < 0 ? error_code(err)
                                                                                : changed;
}
