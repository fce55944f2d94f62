#include "nvidia/package_manager.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "base/retry.h"

#define NETWORK_PATIENCE_MS (2 * MINUTE_MS)

static bool mentions(const char *text, const char *phrases)
{
    AUTO_LIST StringList list = {0};
    list_split(&list, phrases, "|");
    for (size_t i = 0; i < list.count; i++) {
        if (strcasestr(text, list.items[i]))
            return true;
    }
    return false;
}

static int explain(const char *text, Error *err)
{
    if (mentions(text, "NO_PUBKEY|BADSIG|EXPKEYSIG|is not signed|GPG check FAILED|Bad GPG|"
                       "GPG signature|signatures were invalid|Hash Sum mismatch|unexpected size|"
                       "checksum doesn't match|not correct for this package")) {
        err->code = -EBADMSG;
        (void)error_wrap(err, "a package's signature or checksum is wrong");
        return error_fix(err,
                         "name the repository's own signing key with `key`, or sync the mirror");
    }
    if (mentions(text, "No space left|enough free space|more space on the")) {
        err->code = -ENOSPC;
        return error_fix(err, "give the node a larger root volume");
    }
    if (mentions(text, "Unable to locate package|has no installation candidate|No match for|"
                       "Unable to find a match")) {
        err->code = -ENOENT;
        return error_fix(err, "add the repository that has it to the image");
    }
    if (mentions(text, "Failed to fetch|Curl error|Cannot download|Failed to download")) {
        err->code =
            mentions(text, " 404 |Status code: 404| 403 |Status code: 403") ? -EIO : -EAGAIN;
        return error_fix(err,
                         "give the node a route to the repository, or name a mirror with `url`");
    }
    return error_default_fix(err, "see the package manager's log, and /var/lib/dkms for a build's");
}

int packages_run(const Packages *packages, const char *line, const StringList *more, Buffer *output,
                 Error *err)
{
    AUTO_LIST StringList argv = {0};
    list_split(&argv, line, " ");
    for (size_t i = 0; more && i < more->count; i++)
        list_add(&argv, more->items[i]);

    int64_t deadline_ms = packages->job->deadline_ms;
    Retry lock = {.deadline_ms = deadline_ms, .first_pause_ms = 250, .longest_pause_ms = 2000};
    Retry network = {.deadline_ms = deadline_ms,
                     .patience_ms = NETWORK_PATIENCE_MS,
                     .first_pause_ms = 1000,
                     .max_attempts = packages->tries_once};
    for (;;) {
        AUTO_BUFFER Buffer errors = {0};
        AUTO_BUFFER Buffer text = {0};
        Command command = {
            (const char *const *)argv.items,
            ARGV("DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "LC_ALL=C"),
            .output = &text, .errors = &errors, .deadline_ms = deadline_ms};
        if (process_run(&command, err) == 0) {
            if (output)
                buffer_add(output, buffer_text(&text));
            return 0;
        }
        buffer_add(&errors, buffer_text(&text));
        if (mentions(errors.data,
                     "Could not get lock|lock was locked|is locked by|Unable to lock")) {
            if (lock.attempts == 0)
                log_info("waiting for another program to let go of the package manager");
            if (!retry_wait(&lock))
                return error_fix(err, "turn off unattended upgrades on the image");
        } else if (explain(errors.data, err) != -EAGAIN || !retry_wait(&network)) {
            return error_code(err);
        }
    }
}
