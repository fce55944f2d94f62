#include "nvidia/ami_setup.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "net/journal.h"
#include "net/systemd.h"
#include "nvidia/ami_driver.h"
#include "nvidia/holders.h"
#include "nvidia/modules.h"
#include "state/files.h"
#include "types/paths.h"

/* For a unit that may have nothing to do with the driver, or may itself be waiting for one. */
#define PATIENCE_MS (5 * MINUTE_MS)
/* On a later boot the kubelet waits for the GPUs, and would reject their pods in the end. */
#define LATER_PATIENCE_MS (20 * SECOND_MS)
/* The AMI's units give up after five starts. Some of NVIDIA's never do. */
#define MOST_RESTARTS 5

typedef struct Wait {
    bool expects_driver; /* the AMI carries one, and nothing has put it in place yet */
    int64_t patience_ends_ms;
    StringList announced;
} Wait;

static bool can_set_up(const UnitActivity *unit)
{
    return (text_ends_with(unit->name, ".service") || text_ends_with(unit->name, ".mount")) &&
           !text_after(unit->name, "gpuboot") && !text_after(unit->name, "cloud-");
}

/* By its name, or by anything in its file: a description, a path or an order. */
static bool concerns_nvidia(const UnitActivity *unit)
{
    AUTO_FREE char *text = file_read_text(unit->file_path);
    return strcasestr(unit->name, "nvidia") || (text && strcasestr(text, "nvidia"));
}

static bool is_awaited(const UnitActivity *unit, void *context)
{
    Wait *wait = context;
    bool loaded = modules_is_loaded("nvidia"), patient = clock_left_ms(wait->patience_ends_ms) > 0;
    if (!can_set_up(unit) ||
        unit->restarts > (loaded && holders_include(unit->name) ? 0 : MOST_RESTARTS))
        return false;
    bool is_due = wait->expects_driver && !loaded;
    if (!(concerns_nvidia(unit) ? is_due || patient : is_due && patient))
        return false;
    if (!list_contains(&wait->announced, unit->name)) {
        log_info("waiting for the AMI's %s", unit->name);
        list_add(&wait->announced, unit->name);
    }
    return true;
}

static bool expects_driver(const GpuJob *job)
{
    AUTO_KERNEL_DRIVER KernelDriver on_disk = {0};
    if (job->preparing || modules_is_loaded("nvidia") || !ami_driver_is_carried())
        return false;
    modules_find_on_disk(job->deadline_ms, &on_disk);
    return !on_disk.version;
}

int ami_setup_wait(const GpuJob *job, Error *err)
{
    if (!file_is_directory("/run/systemd/system"))
        return 0;
    int64_t patience_ms = job->unproven ? PATIENCE_MS : LATER_PATIENCE_MS;
    Wait wait = {expects_driver(job), .patience_ends_ms = job->start_ms + patience_ms};
    /* A script that has let gpuboot go on before cloud-init's end is waiting for the node. */
    const char *const *callers =
        ARGV(BOOT_UNIT, file_exists(SCRIPTS_RELEASED_PATH) ? SCRIPTS_UNIT : NULL);
    int r = systemd_wait_for_units(is_awaited, &wait, callers, job->deadline_ms, err);
    list_clear(&wait.announced);
    return r;
}

/* Those that only use the driver fail for the lack of it, and say nothing of the cause. */
static bool is_setup(const UnitActivity *unit, void *unused)
{
    (void)unused;
    return can_set_up(unit) && concerns_nvidia(unit) && !holders_include(unit->name);
}

char *ami_setup_failure(void)
{
    AUTO_FREE char *unit = systemd_find_failed(is_setup, NULL);
    AUTO_FREE char *words = unit ? journal_last_words(unit) : NULL;
    return unit ? xasprintf("%s has failed%s%s", unit, words ? ": " : "", words ? words : "")
                : NULL;
}
