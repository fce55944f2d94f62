#include "gpu/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

int library_load(const char *name, const LibrarySymbol *symbols, size_t count, void *ret_table,
                 void **ret_handle, Error *err)
{
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        (void)error_set(err, -ELIBACC, "load the NVIDIA driver's library: %s", dlerror());
        return error_fix(err, "install the driver's libraries and run ldconfig, or set "
                              "gpu.driver.version to have the driver installed afresh");
    }
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address && !symbols[i].optional) {
            (void)error_set(err, -ELIBBAD, "%s has no %s", library_path(handle), symbols[i].name);
            return error_fix(err, "use a driver of branch 510 or later");
        }
        memcpy((char *)ret_table + symbols[i].offset, &address, sizeof(address));
    }
    *ret_handle = handle;
    return 0;
}

const char *library_path(void *handle)
{
    struct link_map *map = NULL;

    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}
