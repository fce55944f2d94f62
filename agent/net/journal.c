#include "net/journal.h"

#include <systemd/sd-journal.h>

#include "base/text.h"

/* A program that refuses a flag may print its whole usage after the reason. */
#define LINES_SEARCHED 400
#define LINES_KEPT 2
#define LINE_LIMIT 200

static char *read_field(sd_journal *journal, const char *name)
{
    const void *data = NULL;
    size_t size = 0, skipped = strlen(name) + 1;
    if (sd_journal_get_data(journal, name, &data, &size) < 0)
        return NULL;
    return xstrndup((const char *)data + skipped, size - skipped);
}

static bool open_at_end(const char *field, const char *value, sd_journal **ret)
{
    AUTO_FREE char *match = xasprintf("%s=%s", field, value);
    return sd_journal_open(ret, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) >= 0 &&
           sd_journal_add_match(*ret, match, 0) >= 0 && sd_journal_seek_tail(*ret) >= 0;
}

char *journal_find_latest(const char *program, JournalPicker *pick)
{
    AUTO(sd_journal_closep) sd_journal *journal = NULL;
    if (!open_at_end("SYSLOG_IDENTIFIER", program, &journal))
        return NULL;
    for (int i = 0; i < LINES_SEARCHED && sd_journal_previous(journal) > 0; i++) {
        AUTO_FREE char *line = read_field(journal, "MESSAGE");
        const char *picked = line ? pick(line) : NULL;
        if (picked)
            return xstrdup(picked);
    }
    return NULL;
}

char *journal_last_words(const char *unit)
{
    AUTO(sd_journal_closep) sd_journal *journal = NULL;
    if (!open_at_end("_SYSTEMD_UNIT", unit, &journal))
        return NULL;

    AUTO_FREE char *last_run = NULL;
    char *words = NULL;
    for (int i = 0, kept = 0;
         i < LINES_SEARCHED && kept < LINES_KEPT && sd_journal_previous(journal) > 0; i++) {
        AUTO_FREE char *line = read_field(journal, "MESSAGE");
        AUTO_FREE char *run = read_field(journal, "_SYSTEMD_INVOCATION_ID");
        text_default(&last_run, run);
        if (!text_equal(run, last_run))
            break;
        if (text_is_empty(line) || *line == '+')
            continue;
        AUTO_FREE char *later = words;
        words = xasprintf("%.*s%s%s", LINE_LIMIT, line, later ? " " : "", later ? later : "");
        kept++;
    }
    return words;
}
