#include "boot/scripts.h"

#include <pthread.h>
#include <systemd/sd-daemon.h>

#include "aws/imds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "config/load.h"
#include "net/systemd.h"
#include "node/environment.h"
#include "node/units.h"
#include "state/files.h"
#include "state/timeline.h"
#include "types/paths.h"

#define SLOW_SCRIPTS_MS (10 * MINUTE_MS)

static bool must_wait(const Buffer *user_data)
{
    if (!config_has_scripts(user_data))
        return false;

    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics ignored = {0};
    config_inputs_add(&inputs, "user-data", user_data->data, user_data->size);
    (void)config_load(&inputs, &(LoadOptions){.cluster_optional = true}, &config, &ignored);
    return config.wait_for_scripts;
}

static void release(void)
{
    Error err = {0};
    if (file_write_text(SCRIPTS_RELEASED_PATH, "", 0644, &err) < 0)
        log_error(&err);
}

static void *watch_cloud_init(void *unused)
{
    UnitState state;
    Error err = {0};
    if (systemd_wait_settled(SCRIPTS_UNIT, NO_DEADLINE, &state, &err) < 0)
        log_error(&err);
    release();
    return unused;
}

static void wait_for_cloud_init(void)
{
    log_info("waiting for cloud-init to run the userData's scripts");
    (void)sd_notify(0, "STATUS=Waiting for cloud-init");

    pthread_t thread;
    if (pthread_create(&thread, NULL, watch_cloud_init, NULL) == 0)
        pthread_detach(thread);
    else
        (void)watch_cloud_init(NULL);
    Error err = {0};
    if (file_events_await(SCRIPTS_RELEASED_PATH, clock_now_ms() + SLOW_SCRIPTS_MS, &err) !=
        -ETIMEDOUT)
        return;
    log_console("WARNING the userData's scripts are still running after 10 minutes, and the node "
                "joins only after them; shorten them, or set waitForScripts: false");
    (void)file_events_await(SCRIPTS_RELEASED_PATH, NO_DEADLINE, &err);
}

int scripts_wait(Error *err)
{
    AUTO_BUFFER Buffer user_data = {0};
    if (file_exists(SCRIPTS_RELEASED_PATH))
        return 0;
    int r = imds_get("user-data", clock_now_ms() + 2 * MINUTE_MS, &user_data, err);
    if (r == 0 && must_wait(&user_data)) {
        int64_t start_ms = clock_now_ms();
        Error ignored = {0};
        (void)timeline_publish_scripts(start_ms, 0, &ignored);
        wait_for_cloud_init();
        (void)timeline_publish_scripts(start_ms, clock_now_ms(), &ignored);
        environment_take_anew(BOOT_UNIT);
    }
    return r == -ENOENT ? 0 : r;
}

void scripts_release(void)
{
    AUTO_FREE char *cgroups = file_read_text("/proc/self/cgroup");
    if (cgroups && strstr(cgroups, "/cloud-"))
        release();
}
