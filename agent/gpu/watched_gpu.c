#include "gpu/watched_gpu.h"

#include "base/clock.h"
#include "base/log.h"

/* Half a minute, both to begin and to end. */
#define SLOWDOWN_LOOKS 6
/* So that two looks in a row are enough. */
#define LINK_DOWN_MS (4 * SECOND_MS)

static void write_line(const WatchedGpu *watched, cJSON *line)
{
    json_set_int(line, "position", (int64_t)watched->position);
    AUTO_FREE char *text = json_compact(line);
    fprintf(watched->stream, "%s\n", text);
}

void watched_tell(WatchedGpu *watched)
{
    AUTO_JSON cJSON *line = cJSON_CreateObject();
    Error fault = {0};
    json_set(line, "checks", results_to_json(&watched->results));
    AUTO_FREE char *text = json_compact(line);
    if (!text_equal(text, watched->told))
        write_line(watched, line);
    text_replace(&watched->told, text);
    if (results_judge(&watched->results, false, &fault) < 0)
        watched->sensor.device = NULL;
}

/* Returns false if it has no such device, so that the XID must count for the whole GPU. */
static bool fail_mig_devices(const WatchedGpu *watched, Xid xid)
{
    bool is_found = false;
    for (size_t i = 0; i < watched->gpu->mig_count; i++) {
        const MigDevice *mig = &watched->gpu->mig_devices[i];
        if ((unsigned)mig->gpu_instance != xid.gpu_instance ||
            (xid.compute_instance != XID_NO_INSTANCE &&
             (unsigned)mig->compute_instance != xid.compute_instance))
            continue;
        Error fault = {0};
        (void)error_set(&fault, -EIO, "GPU %zu: its MIG device %zu (%s) has had the fatal XID %llu",
                        watched->position, i, mig->profile, xid.number);
        (void)error_fix(&fault, NVML_RESET_FIX);
        AUTO_JSON cJSON *line = json_from_error(&fault);
        json_set_int(line, "mig", (int64_t)i);
        json_set_int(line, "xid", (int64_t)xid.number);
        write_line(watched, line);
        is_found = true;
    }
    return is_found;
}

/* Without the driver's word, an XID that can be grave is taken to be. */
static void ask_the_driver(WatchedGpu *watched, Xid xid)
{
    readings_take(&watched->sensor, !watched->gpu->mig_enabled, &watched->results);
    Outcome recovery = watched->results.of[CHECK_RECOVERY].outcome;
    if (recovery == OUTCOME_UNSUPPORTED)
        xid_fail(xid, &watched->results.of[CHECK_XIDS]);
    else if (recovery == OUTCOME_PASSED)
        log_info("GPU %zu: XID %llu, after which the driver asks for no recovery",
                 watched->position, xid.number);
}

bool watched_take_xid(WatchedGpu *watched, Xid xid)
{
    XidReach reach = xid_reach(xid, watched->sensor.health);
    if (reach == XID_REACHES_ITS_PROCESS)
        return false;
    if (reach == XID_REACHES_WHAT_THE_DRIVER_SAYS)
        ask_the_driver(watched, xid);
    else if (reach == XID_REACHES_GPU || !fail_mig_devices(watched, xid))
        xid_fail(xid, &watched->results.of[CHECK_XIDS]);
    watched_tell(watched);
    return true;
}

/* This event names no MIG device. The XID that comes with it does. */
void watched_take_ecc_error(WatchedGpu *watched)
{
    if (!watched->gpu->mig_enabled)
        result_fail(&watched->results.of[CHECK_ECC], NVML_RESET_FIX,
                    "its memory has had an uncorrectable ECC error");
    watched_tell(watched);
}

void watched_begin(WatchedGpu *watched)
{
    LoggedXids logged = {0};
    if (watched->gpu->address)
        (void)xids_read_log(watched->gpu->address, &logged);
    for (size_t i = 0; i < logged.count && watched->sensor.device; i++)
        (void)watched_take_xid(watched, logged.items[i]);
    free(logged.items);
}

static void look_at_links(WatchedGpu *watched)
{
    AUTO_FREE char *now = readings_links(&watched->sensor);
    const char *checked = watched->gpu->links ? watched->gpu->links : "";
    for (size_t link = 0; now[link]; link++) {
        int64_t *fails_ms = &watched->link_fails_ms[link];
        watched->was_up[link] |=
            now[link] == '1' || (link < strlen(checked) && checked[link] == '1');
        if (now[link] != '0' || !watched->was_up[link])
            *fails_ms = 0;
        else if (*fails_ms == 0)
            *fails_ms = clock_now_ms() + LINK_DOWN_MS;
        else if (clock_left_ms(*fails_ms) == 0)
            result_fail(&watched->results.of[CHECK_NVLINK], NVML_RESET_FIX,
                        "its NVLink %zu was up and has gone down", link);
    }
}

static void look_at_clocks(WatchedGpu *watched)
{
    CheckResult *result = &watched->results.of[CHECK_SLOWDOWN];
    int reasons = readings_slowdown(&watched->sensor);
    /* Until it has a result of its own, that of the boot or of an earlier watch stands. */
    bool was_slow = result->outcome == OUTCOME_WARNING;
    bool is_first = result->outcome == OUTCOME_NOT_RUN && reasons == 0;
    watched->slowdown_changes =
        reasons >= 0 && (reasons > 0) != was_slow ? watched->slowdown_changes + 1 : 0;
    if (is_first || watched->slowdown_changes == SLOWDOWN_LOOKS) {
        readings_judge_slowdown(reasons, result);
        watched->slowdown_changes = 0;
    }
}

void watched_look(WatchedGpu *watched)
{
    readings_take(&watched->sensor, !watched->gpu->mig_enabled, &watched->results);
    if (!watched->gpu->mig_enabled)
        look_at_links(watched);
    look_at_clocks(watched);
    watched_tell(watched);
}
