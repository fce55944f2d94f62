#include "state/pull_marks.h"

#include <stdatomic.h>

#include "base/file.h"
#include "state/files.h"

char *pull_mark_set(const char *name)
{
    static atomic_uint count;
    char *path = xasprintf(PULL_MARK_PATH_PREFIX "%u", ++count);
    Error ignored = {0};
    (void)file_link(path, name, &ignored);
    return path;
}

void pull_mark_clear(const char *mark)
{
    (void)unlink(mark);
}

void pull_marks_take(StringList *ret)
{
    AUTO_LIST StringList paths = {0};
    file_find(&paths, PULL_MARK_PATH_PREFIX "*");
    for (size_t i = 0; i < paths.count; i++) {
        char *name = file_link_target(paths.items[i]);
        if (name)
            list_adopt(ret, name);
        pull_mark_clear(paths.items[i]);
    }
}
