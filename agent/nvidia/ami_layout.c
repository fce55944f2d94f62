#include "nvidia/ami_layout.h"

#include "base/file.h"
#include "types/paths.h"

void ami_drivers_clear(AmiDrivers *drivers)
{
    for (size_t i = 0; i < drivers->count; i++) {
        free(drivers->items[i].version);
        free(drivers->items[i].place);
    }
    free(drivers->items);
    *drivers = (AmiDrivers){0};
}

int ami_unit_switch_off(const char *unit, Error *err)
{
    AUTO_FREE char *path = xasprintf(UNIT_DIRECTORY "/%s.d/gpuboot.conf", unit);
    AUTO_FREE char *text = xasprintf("# Written by gpuboot, which has chosen another driver.\n"
                                     "[Unit]\nConditionPathExists=!%s\n",
                                     path);
    return file_write_text(path, text, 0644, err);
}
