#include "nvidia/ami_driver.h"

void ami_drivers_find(AmiDrivers *ret)
{
    ami_trees.list(ret);
    if (ret->count == 0)
        ami_archives.list(ret);
}

static const AmiLayout *find_layout(void)
{
    AUTO_AMI_DRIVERS AmiDrivers drivers = {0};
    ami_drivers_find(&drivers);
    return drivers.count > 0 ? drivers.items[0].layout : NULL;
}

bool ami_driver_is_carried(void)
{
    return find_layout() != NULL;
}

int ami_driver_check_replaceable(const AmiDriver *successor, Error *err)
{
    const AmiLayout *layout = successor ? NULL : find_layout();
    return layout && layout->check_replaceable ? layout->check_replaceable(err) : 0;
}

int ami_driver_retire(const GpuJob *job, const AmiDriver *successor, Error *err)
{
    const AmiLayout *layout = find_layout();
    return layout ? layout->retire(job, successor, err) : 0;
}

int ami_driver_finish(const GpuJob *job, const char *version, Error *err)
{
    AUTO_AMI_DRIVERS AmiDrivers drivers = {0};
    ami_drivers_find(&drivers);
    for (const AmiDriver *each = drivers.items; each < drivers.items + drivers.count; each++) {
        if (text_equal(each->version, version) && each->layout->finish)
            return each->layout->finish(job, each, err);
    }
    return 0;
}
