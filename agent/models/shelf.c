#include "models/shelf.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "state/store.h"

char *shelf_companion(const char *path, const char *suffix)
{
    const char *name = path_name(path);
    return xasprintf("%.*s.%s%s", (int)(name - path), path, name, suffix);
}

/* Tells a directory from a later one of its name. It outlasts a rename, and a snapshot of the disk.
 */
static char *identify(const char *path)
{
    struct statx status = {0};
    (void)statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_INO, &status);
    return status.stx_mask & STATX_BTIME
               ? xasprintf("born %lld.%09u", (long long)status.stx_btime.tv_sec,
                           status.stx_btime.tv_nsec)
               : xasprintf("inode %llu", (unsigned long long)status.stx_ino);
}

/* More is no fault: a program may have put a cache beside the weights. */
static bool has_at_least(const char *path, int64_t files, int64_t bytes)
{
    FTS *walk = fts_open((char *const[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        files -= entry->fts_info == FTS_F;
        bytes -= entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0;
    }
    if (walk)
        fts_close(walk);
    return files <= 0 && bytes <= 0;
}

Shelf shelf_look(const char *path, const ModelConfig *model)
{
    AUTO_FREE char *record_path = shelf_companion(path, RECORD_SUFFIX);
    AUTO_JSON cJSON *record = NULL;
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    struct stat status;
    if (lstat(path, &status) < 0 ||
        (S_ISDIR(status.st_mode) && file_list_directory(path, &names, &ignored) == 0 &&
         names.count == 0))
        return (Shelf){.state = SHELF_EMPTY};
    AUTO_FREE char *identity = identify(path);
    if (!S_ISDIR(status.st_mode) || store_read(record_path, &record, &ignored) < 0 ||
        !json_string(record, "listing") || !text_equal(json_string(record, "directory"), identity))
        return (Shelf){.state = SHELF_FOREIGN};

    bool is_whole = model && text_equal(json_string(record, "key"), model_key(model).text) &&
                    has_at_least(path, json_int(record, "files", INT64_MAX),
                                 json_int(record, "bytes", INT64_MAX));
    Shelf shelf = {is_whole ? SHELF_WHOLE : SHELF_OUTDATED,
                   .is_by_hand = json_bool(record, "byHand", true)};
    snprintf(shelf.listing, sizeof(shelf.listing), "%s", json_string(record, "listing"));
    return shelf;
}

int shelf_write_record(const char *path, const Listing *listing, bool is_by_hand, Error *err)
{
    AUTO_FREE char *record_path = shelf_companion(path, RECORD_SUFFIX);
    AUTO_FREE char *identity = identify(path);
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    json_set_int(record, "version", STORE_VERSION);
    json_set_string(record, "source", listing->model->source);
    json_set_string(record, "directory", identity);
    json_set_string(record, "key", model_key(listing->model).text);
    json_set_string(record, "listing", listing->digest);
    json_set_int(record, "files", (int64_t)listing->count);
    json_set_int(record, "bytes", listing->bytes);
    json_set(record, "byHand", cJSON_CreateBool(is_by_hand));
    return store_write(record_path, record, 0644, err);
}

int shelf_retire(const char *path, Error *err)
{
    AUTO_FREE char *aside = shelf_companion(path, RETIRED_SUFFIX "XXXXXX");
    AUTO_FREE char *record_path = shelf_companion(path, RECORD_SUFFIX);
    if (!mkdtemp(aside) || rename(path, aside) < 0)
        return file_failure(err, -errno, "move aside", path);
    return file_remove(record_path, err);
}
