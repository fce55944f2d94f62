#include "nvidia/holders.h"

#include <systemd/sd-login.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/retry.h"
#include "base/spelling.h"
#include "net/service.h"
#include "net/systemd.h"
#include "nvidia/modules.h"

/* Each also loads the driver if it finds none. The first does so whenever depmod has run. */
#define KNOWN_UNITS                                                                                \
    "nvidia-cdi-refresh.path nvidia-cdi-refresh.service set-nvidia-clocks.service "                \
    "nvidia-dcgm.service nvidia-imex.service nvidia-fabricmanager.service nvidia-gridd.service "   \
    "nvidia-persistenced.service"
/* To stop one of these would end far more than the program that has a GPU open. */
#define SPARED_UNITS                                                                               \
    "cloud-final.service containerd.service gpuboot-serve.service kubelet.service ssh.service "    \
    "sshd.service"
#define UNLOAD_PATIENCE_MS (10 * SECOND_MS)

bool holders_include(const char *unit)
{
    return spelling_is_listed(KNOWN_UNITS, unit);
}

/* Appends the names of the programs that have a GPU open, and the services that they are in. */
static void find_users(StringList *ret_programs, StringList *ret_units)
{
    AUTO_LIST StringList descriptors = {0};
    AUTO_FREE char *own_unit = NULL;
    (void)sd_pid_get_unit(0, &own_unit);
    file_find(&descriptors, "/proc/[0-9]*/fd/*");
    for (size_t i = 0; i < descriptors.count; i++) {
        AUTO_FREE char *target = file_link_target(descriptors.items[i]);
        if (!target || !text_after(target, "/dev/nvidia"))
            continue;
        pid_t pid = (pid_t)strtol(text_after(descriptors.items[i], "/proc/"), NULL, 10);
        AUTO_FREE char *path = xasprintf("/proc/%d/comm", pid);
        AUTO_FREE char *program = file_read_text(path);
        AUTO_FREE char *unit = NULL;
        if (program && !list_contains(ret_programs, program))
            list_add(ret_programs, program);
        if (sd_pid_get_unit(pid, &unit) >= 0 && text_ends_with(unit, ".service") &&
            !text_equal(unit, own_unit) && !spelling_is_listed(SPARED_UNITS, unit))
            list_add(ret_units, unit);
    }
}

static int stop_users(const GpuJob *job, StringList *ret_programs, Error *err)
{
    AUTO_LIST StringList units = {0};
    list_split(&units, KNOWN_UNITS, " ");
    find_users(ret_programs, &units);
    for (size_t i = 0; i < units.count; i++) {
        const char *unit = units.items[i];
        int r = service_stop(unit, job->deadline_ms, err);
        if (r != 0 && !list_contains(&job->holders->units, unit)) {
            log_info("stopping %s for a moment, since it holds the driver", unit);
            list_add(&job->holders->units, unit);
        }
        if (r < 0)
            return r;
    }
    return 0;
}

int holders_stop(const GpuJob *job, Error *err)
{
    AUTO_LIST StringList programs = {0};
    return stop_users(job, &programs, err);
}

/* After the modules that are built on it, such as efa_nv_peermem. */
static int unload(const GpuJob *job, const char *module, Error *err)
{
    AUTO_LIST StringList holders = {0};
    file_find(&holders, "/sys/module/%s/holders/*", module);
    for (size_t i = 0; i < holders.count; i++) {
        if (unload(job, path_name(holders.items[i]), err) < 0)
            return error_code(err);
    }
    if (!modules_is_loaded(module))
        return 0;
    if (!text_equal(module, "nvidia") && !list_contains(&job->holders->modules, module))
        list_add(&job->holders->modules, module);
    return process_run_argv(ARGV("rmmod", module), job->deadline_ms, err);
}

int holders_release(const GpuJob *job, Error *err)
{
    if (!file_is_directory("/run/systemd/system"))
        return 0;
    /* A program that nothing can be asked to stop, such as an nvidia-smi, soon ends by itself. */
    Retry retry = {.deadline_ms = job->deadline_ms,
                   .patience_ms = UNLOAD_PATIENCE_MS,
                   .longest_pause_ms = SECOND_MS};
    for (;;) {
        AUTO_LIST StringList programs = {0};
        if (stop_users(job, &programs, err) < 0)
            return error_code(err);
        if (unload(job, "nvidia", err) == 0)
            return 0;
        if (retry_wait(&retry))
            continue;
        AUTO_FREE char *users = list_join(&programs, ", ");
        (void)error_set(err, -EBUSY, "the loaded driver is in use by %s, so it cannot be replaced",
                        *users ? users : "another program");
        return error_fix(err, "keep that program from starting before gpuboot, or bake the driver "
                              "with 'gpuboot prepare'");
    }
}

void holders_resume(const GpuJob *job)
{
    DriverHolders *holders = job->holders;
    Error err = {0};
    for (size_t i = holders->modules.count; i > 0 && modules_is_loaded("nvidia"); i--) {
        if (process_run_argv(ARGV("modprobe", holders->modules.items[i - 1]), job->deadline_ms,
                             &err) < 0)
            log_warning("%s", err.message);
    }
    for (size_t i = holders->units.count; i > 0; i--) {
        if (systemd_queue_start(holders->units.items[i - 1], &err) < 0)
            log_warning("%s", err.message);
    }
    list_clear(&holders->modules);
    list_clear(&holders->units);
}
