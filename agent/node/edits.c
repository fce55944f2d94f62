#include "node/edits.h"

#include <sys/stat.h>
#include <time.h>

#include "base/codec.h"
#include "base/file.h"
#include "base/toml.h"
#include "model/paths.h"
#include "model/state.h"
#include "model/warnings.h"

#define SIZE_LIMIT ((size_t)1 << 20)
/* The take-over script copies nodeadm's files here before other scripts run. */
#define ORIGINALS_DIRECTORY RUN_DIRECTORY "/originals"
/* The script's version of each file that gpuboot has written in this boot; empty if none. */
#define EDITED_DIRECTORY RUN_DIRECTORY "/edited"
#define LOST_LIST_PATH RUN_DIRECTORY "/lost-edits"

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
    return cached_usec > 0 && node_file_changed_usec(path) > cached_usec;
}

static bool is_recorded(const cJSON *record, const char *path, const char *text)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);
    return text_equal(cJSON_GetStringValue(json_member(record, path)), digest);
}

static void set_digest(cJSON *record, const char *path, const char *text)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);
    json_set_string(record, path, digest);
}

char *edits_find(EditScope scope, const char *path)
{
    AUTO_JSON cJSON *record = state_load(scope.record_name, scope.instance_id);
    AUTO_FREE char *present = read_under(NULL, path);
    AUTO_FREE char *saved = read_under(EDITED_DIRECTORY, path);
    if (!present || (saved && is_recorded(record, path, present)))
        return text_is_empty(saved) ? NULL : TAKE(saved);
    return has_changed_in_this_boot(path, present) ? TAKE(present) : NULL;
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

void edits_carry_over(EditScope scope, NodeFile *file)
{
    AUTO_FREE char *edited = file ? edits_find(scope, file->path) : NULL;
    AUTO_JSON cJSON *after = edited ? parse(file, edited) : NULL;
    if (!cJSON_IsObject(after))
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

static bool loses_an_edit(EditScope scope, const cJSON *record, const NodeFile *file,
                          const char *present)
{
    AUTO_JSON cJSON *has = parse(file, present);
    AUTO_JSON cJSON *gets = parse(file, file->content);
    if (file->has_edits || text_equal(present, file->content) || (has && json_equal(has, gets)))
        return false;
    if (json_member(record, file->path) && !edits_follow_nodeadm())
        return true;
    /* A node that 0.1.0 has joined has no record, and files that are that release's own. */
    return (record || !state_is_marked(STATE_JOINED, scope.instance_id)) &&
           has_changed_in_this_boot(file->path, present);
}

/* A reason has one warning, so each lists all the files so far. */
static int name_lost_edit(const char *path, Error *err)
{
    AUTO_FREE char *earlier = file_read_text(LOST_LIST_PATH);
    AUTO_LIST StringList paths = {0};
    list_split(&paths, earlier ? earlier : "", ", ");
    if (!list_contains(&paths, path))
        list_add(&paths, path);
    AUTO_FREE char *all = list_join(&paths, ", ");
    warning_publish("EditLost",
                    "a script's edit of %s is lost; put the setting in the userData's document, "
                    "under kubelet, containerd or instance",
                    all);
    return file_write_text(LOST_LIST_PATH, all, 0644, err);
}

static int account_for(EditScope scope, const cJSON *record, NodeFile *file, Error *err)
{
    struct stat status;
    if (stat(file->path, &status) == 0)
        file->mode &= status.st_mode | 0600;
    AUTO_FREE char *present = read_under(NULL, file->path);
    if (present && !is_recorded(record, file->path, present) &&
        loses_an_edit(scope, record, file, present) && name_lost_edit(file->path, err) < 0)
        return error_code(err);

    AUTO_FREE char *edited = file->has_edits ? edits_find(scope, file->path) : NULL;
    AUTO_FREE char *copy = path_under(EDITED_DIRECTORY, file->path);
    return file_write_text(copy, edited ? edited : "", 0600, err);
}

static bool is_replaced(const NodeFile *file)
{
    return !file->kept && file->kind != NODE_FILE_LINK && file->kind != NODE_FILE_ABSENT_IF_OURS;
}

int edits_write(EditScope scope, NodeFiles *files, Error *err)
{
    AUTO_JSON cJSON *record = state_load(scope.record_name, scope.instance_id);
    for (NodeFile *file = files->items; file < files->items + files->count; file++) {
        if (is_replaced(file) && account_for(scope, record, file, err) < 0)
            return error_code(err);
    }
    int changed = node_files_write(files, NULL, err);
    if (changed < 0 || files->count == 0)
        return changed;

    if (!record)
        record = cJSON_CreateObject();
    for (const NodeFile *file = files->items; file < files->items + files->count; file++) {
        AUTO_FREE char *text = is_replaced(file) ? read_under(NULL, file->path) : NULL;
        if (text)
            set_digest(record, file->path, text);
    }
    return state_save(scope.record_name, scope.instance_id, record, err) < 0 ? error_code(err)
                                                                             : changed;
}

int edits_write_if_wanted_anew(EditScope scope, const char *wanted_record_name, NodeFiles *files,
                               Error *err)
{
    AUTO_JSON cJSON *last = state_load(wanted_record_name, scope.instance_id);
    AUTO_JSON cJSON *wanted = cJSON_CreateObject();
    for (NodeFile *file = files->items; file < files->items + files->count; file++) {
        if (!file->content)
            continue;
        set_digest(wanted, file->path, file->content);
        file->kept |= is_recorded(last, file->path, file->content) && file_exists(file->path);
    }
    int changed = edits_write(scope, files, err);
    return changed < 0 || state_save(wanted_record_name, scope.instance_id, wanted, err) < 0
               ? error_code(err)
               : changed;
}
