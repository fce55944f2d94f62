#include "models/staging.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "models/shelf.h"

#define LOCK_POLL_MS 100
#define JOURNAL_SIZE_LIMIT ((size_t)64 << 20)

/* The journal is a row of these. */
typedef struct Finished {
    char digest[32]; /* the beginning of model_file_digest */
    uint64_t crc;
} Finished;

/* Returns 1 with the lock, and 0 if another has it or has just removed the directory. */
static int try_lock(Staging *staging, Error *err)
{
    struct stat opened, named;
    if (mkdir(staging->root, 0700) < 0 && errno != EEXIST)
        return file_failure(err, -errno, "make the directory", staging->root);
    AUTO_CLOSE int fd = open(staging->root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    /* Whoever else could write there could plant a link. */
    if (fd < 0 || fstat(fd, &opened) < 0 || opened.st_uid != geteuid() ||
        opened.st_mode & (S_IWGRP | S_IWOTH)) {
        (void)error_set(err, -EINVAL, "%s is not a directory of this user's alone", staging->root);
        return error_fix(err, "remove it, or fetch to another directory");
    }
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? 0 : file_failure(err, -errno, "lock", staging->root);
    if (lstat(staging->root, &named) < 0 || named.st_ino != opened.st_ino)
        return 0;
    staging->lock_fd = take_fd(&fd);
    return 1;
}

int staging_open(Staging *ret, const char *path, bool is_by_hand, int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    *ret = (Staging){path, is_by_hand, shelf_companion(path, PARTIAL_SUFFIX), .lock_fd = -1,
                     .journal_fd = -1};
    ret->files = xasprintf("%s/files", ret->root);
    int r = file_make_directory(parent, err);
    for (int tries = 0; r == 0 && (r = try_lock(ret, err)) == 0; tries++) {
        if (clock_left_ms(deadline_ms) == 0) {
            (void)error_set(err, -ETIMEDOUT, "another process is fetching to %s", path);
            return error_fix(err, "let it end, or stop it");
        }
        if (tries == 1)
            log_info("waiting for another fetch to %s", path);
        clock_sleep_ms(LOCK_POLL_MS);
    }
    AUTO_FREE char *mark = xasprintf("%s/" PARTIAL_BOOT_MARK, ret->root);
    if (r < 0 || file_make_directory(ret->files, err) < 0 ||
        (!is_by_hand && file_make_directory(mark, err) < 0))
        return error_code(err);
    AUTO_FREE char *journal = xasprintf("%s/journal", ret->root);
    ret->journal_fd = open(journal, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return ret->journal_fd < 0 ? file_failure(err, -errno, "open", journal) : 0;
}

static Finished entry_for(const ModelFile *file, uint64_t crc)
{
    char digest[SHA256_HEX_SIZE];
    Finished entry = {.crc = crc};
    model_file_digest(file, digest);
    memcpy(entry.digest, digest, sizeof(entry.digest));
    return entry;
}

static int compare_entries(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(((Finished *)NULL)->digest));
}

/* Sorted, and without an entry that a crash has cut short. One that is unreadable is begun anew. */
static size_t read_journal(const Staging *staging, Buffer *ret)
{
    bool is_read = lseek(staging->journal_fd, 0, SEEK_SET) == 0 &&
                   file_read_fd(staging->journal_fd, JOURNAL_SIZE_LIMIT, ret) >= 0;
    size_t count = is_read ? ret->size / sizeof(Finished) : 0;
    if (ftruncate(staging->journal_fd, (off_t)(count * sizeof(Finished))) < 0 || count == 0)
        return 0;
    qsort(ret->data, count, sizeof(Finished), compare_entries);
    return count;
}

/* XFS frees an unlinked file's blocks in the background, too late for the check of the space. */
static int discard(const FTSENT *entry)
{
    return entry->fts_info == FTS_F && truncate(entry->fts_path, 0) < 0 ? -1
                                                                        : remove(entry->fts_path);
}

int staging_resume(const Staging *staging, Listing *listing, Error *err)
{
    AUTO_BUFFER Buffer journal = {0};
    size_t count = read_journal(staging, &journal);
    int kept = 0;
    FTS *walk = fts_open((char *const[]){staging->files, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return file_failure(err, -errno, "read", staging->files);
    for (const FTSENT *entry; kept >= 0 && (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_info == FTS_D)
            continue;
        ModelFile *file = entry->fts_info == FTS_F && count > 0
                              ? listing_find(listing, entry->fts_path + strlen(staging->files) + 1)
                              : NULL;
        Finished wanted = file ? entry_for(file, 0) : (Finished){0};
        const Finished *found =
            file && file->size == entry->fts_statp->st_size
                ? bsearch(&wanted, journal.data, count, sizeof(Finished), compare_entries)
                : NULL;
        if (found) {
            file->is_finished = true;
            file->crc = found->crc;
            kept++;
        } else if (discard(entry) < 0 && errno != ENOTEMPTY) {
            kept = file_failure(err, -errno, "remove", entry->fts_path);
        }
    }
    fts_close(walk);
    return kept;
}

int staging_open_file(const Staging *staging, const ModelFile *file, Error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", staging->files, file->path);
    AUTO_FREE char *parent = path_parent(path);
    if (file_make_directory(parent, err) < 0)
        return error_code(err);
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    return fd < 0 ? file_failure(err, -errno, "create a file in", staging->files) : fd;
}

int staging_note_finished(const Staging *staging, const ModelFile *file, uint64_t crc, Error *err)
{
    Finished entry = entry_for(file, crc);
    int r = file_write_all(staging->journal_fd, &entry, sizeof(entry));
    return r < 0 ? file_failure(err, r, "write the journal in", staging->root) : 0;
}

int staging_commit(const Staging *staging, const Listing *listing, Error *err)
{
    /* One call for all, since a sync of each small file would cost more than its download. */
    if (syncfs(staging->lock_fd) < 0)
        return file_failure(err, -errno, "sync", staging->files);
    /* The record too is written in here, so that a kill leaves nothing beside the model. */
    AUTO_FREE char *draft = shelf_companion(staging->files, RECORD_SUFFIX);
    AUTO_FREE char *record = shelf_companion(staging->path, RECORD_SUFFIX);
    if (shelf_write_record(staging->files, listing, staging->is_by_hand, err) < 0 ||
        file_commit(draft, record, err) < 0)
        return error_code(err);
    /* An empty directory gives way, but its owner may have made it private. */
    struct stat empty;
    if (staging->is_by_hand && stat(staging->path, &empty) == 0 &&
        (chmod(staging->files, empty.st_mode & ALLPERMS) < 0 ||
         (chown(staging->files, empty.st_uid, empty.st_gid) < 0 && errno != EPERM)))
        return file_failure(err, -errno, "set the mode of", staging->files);
    if (rename(staging->files, staging->path) < 0)
        return file_failure(err, -errno, "put the model at", staging->path);
    (void)fsync(staging->lock_fd);
    staging_discard(staging);
    return 0;
}

void staging_discard(const Staging *staging)
{
    Error harmless = {0};
    (void)file_remove_tree(staging->root, &harmless);
}

void staging_close(Staging *staging)
{
    close_ref(&staging->journal_fd);
    close_ref(&staging->lock_fd);
    free(staging->root);
    free(staging->files);
}
