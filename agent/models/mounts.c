#include "models/mounts.h"

#include <stdio.h>

#include "base/file.h"
#include "state/files.h"

typedef struct Mount {
    const char *device;
    const char *root; /* in its file system */
    const char *point;
} Mount;

/* The kernel writes a blank as \040. */
static char *unescape(char *text)
{
    char *end = text;
    for (const char *at = text; *at; at++) {
        bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *end++ = (char)(is_escape ? (at[1] - '0') * 64 + (at[2] - '0') * 8 + at[3] - '0' : *at);
        at += is_escape ? 3 : 0;
    }
    *end = '\0';
    return text;
}

/* Moves *table on by a line. libc reads /proc/mounts, which does not say what a bind mount shows.
 */
static bool next_mount(char **table, Mount *ret)
{
    char *line = strsep(table, "\n"), *fields[5];
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    }
    *ret = (Mount){fields[2], unescape(fields[3]), unescape(fields[4])};
    return true;
}

static char *read_table(const char *process)
{
    AUTO_FREE char *path = xasprintf("%s/mountinfo", process);
    AUTO_BUFFER Buffer table = {0};
    Error has_ended = {0};
    (void)file_read(path, SIZE_MAX / 2, &table, &has_ended);
    return buffer_take(&table);
}

/* "DEVICE:/PATH IN IT". By way of the parent, since a mount may cover the directory itself. */
static char *locate(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *real = realpath(parent, NULL);
    AUTO_FREE char *table = read_table("/proc/self");
    Mount best = {"", "", ""}, each;
    for (char *rest = table; real && next_mount(&rest, &each);) {
        if (path_is_within(real, each.point) && strlen(each.point) >= strlen(best.point))
            best = each;
    }
    return path_tidy(xasprintf("%s:%s/%s/%s", best.device, best.root,
                               real ? real + strlen(best.point) : "", path_name(path)));
}

static bool process_has(const char *process, const char *place)
{
    AUTO_FREE char *table = read_table(process);
    Mount each;
    for (char *rest = table; next_mount(&rest, &each);) {
        AUTO_FREE char *shown = xasprintf("%s:%s", each.device, each.root);
        /* Sandboxed services, and pods with the host's root, have copies of the host's own mounts.
         */
        if (path_is_within(shown, place) && !strstr(each.point, MODEL_POINT_DIRECTORY "/"))
            return true;
    }
    return false;
}

bool mounts_have(const char *path)
{
    AUTO_FREE char *place = locate(path);
    AUTO_LIST StringList processes = {0};
    AUTO_LIST StringList seen = {0};
    list_adopt(&seen, file_link_target("/proc/self/ns/mnt"));
    file_find(&processes, "/proc/[0-9]*");
    for (size_t i = 0; i < processes.count; i++) {
        AUTO_FREE char *link = xasprintf("%s/ns/mnt", processes.items[i]);
        AUTO_FREE char *namespace = file_link_target(link);
        if (!namespace || list_contains(&seen, namespace))
            continue;
        if (process_has(processes.items[i], place))
            return true;
        list_add(&seen, namespace);
    }
    return false;
}
