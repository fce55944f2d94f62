#include "nvidia/driver_change.h"

#include "base/file.h"
#include "nvidia/ami_setup.h"
#include "nvidia/driver_fit.h"
#include "nvidia/holders.h"
#include "state/files.h"

bool driver_change_was_cut_off(void)
{
    return file_exists(CHANGING_DRIVER_PATH);
}

int driver_begin_change(const GpuJob *job, const AmiDriver *successor, Error *err)
{
    /* Finding and fetching another driver can take minutes. */
    AUTO_KERNEL_DRIVER KernelDriver present = {0};
    if (ami_setup_wait(job, err) < 0)
        return error_code(err);
    driver_find(job, &present);
    if (!driver_change_was_cut_off() && driver_check_fit(job, &present, err) == 0)
        return err->code = -EALREADY;

    if (ami_driver_check_replaceable(successor, err) < 0 || holders_release(job, err) < 0 ||
        file_write_text(CHANGING_DRIVER_PATH, "", 0644, err) < 0)
        return error_code(err);
    return ami_driver_retire(job, successor, err);
}

int driver_end_change(Error *err)
{
    return file_remove(CHANGING_DRIVER_PATH, err);
}
