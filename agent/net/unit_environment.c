#include "net/unit_environment.h"

#include <systemd/sd-bus.h>

#include "base/file.h"
#include "base/words.h"

#define SIZE_LIMIT ((size_t)1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A file in an earlier one hides that of the same name in a later one. */
static const char *const roots[] = {"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd",
                                    "/usr/lib/systemd", "/lib/systemd"};

/* Without comments, and with continued lines joined. */
static void read_lines(const char *path, StringList *ret)
{
    AUTO_BUFFER Buffer data = {0};
    AUTO_BUFFER Buffer joined = {0};
    AUTO_LIST StringList lines = {0};
    Error absent = {0};
    (void)file_read(path, SIZE_LIMIT, &data, &absent);
    const char *unmarked = text_after(buffer_text(&data), BYTE_ORDER_MARK);
    list_split(&lines, unmarked ? unmarked : buffer_text(&data), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(lines.items[i]);
        if (*line == '#' || *line == ';')
            continue;
        bool goes_on = text_ends_with(line, "\\");
        buffer_printf(&joined, "%.*s ", (int)strlen(line) - goes_on, line);
        if (!goes_on || i + 1 == lines.count)
            list_adopt(ret, text_trim(buffer_take(&joined)));
    }
}

/* Leaves the name in line. Gives the value, or NULL if the line assigns nothing. */
static char *split_assignment(char *line)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return NULL;
    *equals = '\0';
    (void)text_trim(line);
    return text_trim(equals + 1);
}

void unit_environment_add_entries(cJSON *variables, char *const *entries)
{
    for (; entries && *entries; entries++) {
        AUTO_FREE char *name = xstrdup(*entries);
        const char *value = split_assignment(name);
        json_set_string(variables, name, value);
    }
}

void unit_environment_add_file(cJSON *variables, const char *path)
{
    AUTO_LIST StringList lines = {0};
    read_lines(path, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *value = split_assignment(lines.items[i]);
        /* PAM takes this word in /etc/environment, so scripts write it. */
        const char *exported = text_after(lines.items[i], "export ");
        AUTO_LIST StringList unquoted = {0};
        if (value && (*value == '"' || *value == '\''))
            words_split(&unquoted, value);
        json_set_string(variables, exported ? exported + strspn(exported, " ") : lines.items[i],
                        unquoted.count > 0 ? unquoted.items[0] : value);
    }
}

static void find_drop_ins(const char *folder, cJSON *paths_by_name)
{
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        AUTO_LIST StringList found = {0};
        file_find(&found, "%s/%s/*.conf", roots[i], folder);
        for (size_t j = 0; j < found.count; j++) {
            if (!json_member(paths_by_name, path_name(found.items[j])))
                json_set_string(paths_by_name, path_name(found.items[j]), found.items[j]);
        }
    }
}

/* The lines of a file below the roots and of its drop-ins, in systemd's order. */
static void read_with_drop_ins(const char *file, const char *shared_folder, StringList *ret)
{
    for (size_t i = 0; i < ARRAY_SIZE(roots) && ret->count == 0; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", roots[i], file);
        read_lines(path, ret);
    }
    AUTO_JSON cJSON *paths = cJSON_CreateObject();
    AUTO_FREE char *own_folder = xasprintf("%s.d", file);
    find_drop_ins(own_folder, paths);
    if (shared_folder)
        find_drop_ins(shared_folder, paths);

    AUTO_LIST StringList names = {0};
    const cJSON *path = NULL;
    cJSON_ArrayForEach (path, paths)
        list_add(&names, path->string);
    list_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        read_lines(json_member(paths, names.items[i])->valuestring, ret);
}

/* The words of a setting that is a list, which an empty value starts anew. */
static void read_setting(const StringList *lines, const char *key, StringList *ret)
{
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_FREE char *name = xstrdup(lines->items[i]);
        char *value = split_assignment(name);
        if (!value || !text_equal(name, key))
            continue;
        for (char *percent = value; (percent = strstr(percent, "%%")); percent++)
            memmove(percent, percent + 1, strlen(percent));
        if (!*value)
            list_clear(ret);
        words_split(ret, value);
    }
}

static void add_defaults(cJSON *variables)
{
    AUTO_LIST StringList lines = {0};
    AUTO_LIST StringList entries = {0};
    read_with_drop_ins("system.conf", NULL, &lines);
    read_setting(&lines, "DefaultEnvironment", &entries);

    /* Only the manager knows what `systemctl set-environment` has said. */
    AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    AUTO_FREE char **in_force = NULL;
    if (sd_bus_open_system(&bus) >= 0)
        (void)sd_bus_get_property_strv(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                       "org.freedesktop.systemd1.Manager", "Environment", NULL,
                                       &in_force);
    for (char **entry = in_force; entry && *entry; entry++)
        list_adopt(&entries, *entry);
    unit_environment_add_entries(variables, entries.items);
}

cJSON *unit_environment(const char *unit)
{
    AUTO_FREE char *file = xasprintf("system/%s", unit);
    AUTO_LIST StringList lines = {0};
    AUTO_LIST StringList entries = {0};
    AUTO_LIST StringList files = {0};
    read_with_drop_ins(file, "system/service.d", &lines);
    read_setting(&lines, "Environment", &entries);
    read_setting(&lines, "EnvironmentFile", &files);

    cJSON *variables = cJSON_CreateObject();
    add_defaults(variables);
    unit_environment_add_entries(variables, entries.items);
    for (size_t i = 0; i < files.count; i++)
        unit_environment_add_file(variables, files.items[i] + (*files.items[i] == '-'));
    return variables;
}
