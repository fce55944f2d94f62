#include "node/executable.h"

#include <link.h>

#include "base/file.h"
#include "base/process.h"
#include "types/paths.h"

#define SIZE_LIMIT ((size_t)256 << 20)

/* Those that CMakeLists.txt calls bundled. */
static const char *const bundled[] = {"libcjson.so", "libisal.so"};

static bool is_lasting(const char *path)
{
    return path && (text_after(path, "/usr/") || text_after(path, "/opt/"));
}

char *executable_path(void)
{
    char *path = file_link_target(process_self());
    char *deleted = path ? strstr(path, " (deleted)") : NULL;
    if (deleted)
        *deleted = '\0';
    if (!path || (!is_lasting(path) && file_exists(GPUBOOT_PATH)))
        text_replace(&path, GPUBOOT_PATH);
    return path;
}

char *executable_library_directory(const char *program)
{
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *prefix = path_parent(folder);
    return path_under(prefix, "/lib/gpuboot");
}

/* The loader knows each library by the name under which it will look for it again. */
static int note_if_bundled(struct dl_phdr_info *library, size_t size, void *paths)
{
    (void)size;
    for (size_t i = 0; i < ARRAY_SIZE(bundled); i++) {
        if (text_after(path_name(library->dlpi_name), bundled[i]))
            list_adopt(paths, xstrdup(library->dlpi_name));
    }
    return 0;
}

static int copy(const char *source, const char *root, const char *path, mode_t mode, Error *err)
{
    AUTO_BUFFER Buffer content = {0};
    AUTO_FREE char *target = path_under(root, path);
    if (file_read(source, SIZE_LIMIT, &content, err) < 0)
        return error_code(err);
    return file_write(target, content.data, content.size, mode, err);
}

int executable_place(const char *root, char **ret, Error *err)
{
    AUTO_FREE char *self = file_link_target(process_self());
    bool is_here = text_is_empty(root) || text_equal(root, "/");
    if (is_here && is_lasting(self)) {
        *ret = TAKE(self);
        return 0;
    }

    /* Libraries first, so that a crash leaves no executable that cannot start. */
    AUTO_FREE char *folder = executable_library_directory(GPUBOOT_PATH);
    AUTO_LIST StringList libraries = {0};
    dl_iterate_phdr(note_if_bundled, &libraries);
    for (size_t i = 0; i < libraries.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, path_name(libraries.items[i]));
        if (copy(libraries.items[i], root, path, 0644, err) < 0)
            return error_code(err);
    }
    *ret = xstrdup(GPUBOOT_PATH);
    return copy(process_self(), root, GPUBOOT_PATH, 0755, err);
}
