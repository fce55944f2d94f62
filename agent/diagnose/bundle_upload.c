#include "diagnose/bundle_upload.h"

#include "aws/s3.h"
#include "base/file.h"
#include "base/log.h"
#include "diagnose/bundle.h"
#include "diagnose/doctor.h"
#include "state/console.h"
#include "state/records.h"
#include "state/warnings.h"
#include "types/model.h"

#define PUT_TIMEOUT_MS (30 * SECOND_MS)

bool bundle_upload_is_due(const Config *config, const Facts *facts)
{
    return config->report.bundle && facts->instance_id &&
           !state_is_marked(STATE_BUNDLE_UPLOADED, facts->instance_id);
}

static int upload(const Config *config, const Facts *facts, int64_t deadline_ms, Error *err)
{
    AUTO_MODEL_SOURCE ModelSource place = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    AUTO_BUFFER Buffer bundle = {0};
    if (model_source_parse(config->report.bundle, &place, err) < 0)
        return error_code(err);
    doctor_examine(config, facts, &diagnostics);
    bundle_make(config, &diagnostics, deadline_ms - PUT_TIMEOUT_MS, &bundle);

    char stamp[CLOCK_TEXT_SIZE];
    struct tm now;
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    AUTO_FREE char *key = xasprintf("%s%s/%s.tar.gz", place.part, facts->instance_id, stamp);
    deadline_ms = clock_within(PUT_TIMEOUT_MS, deadline_ms);
    if (s3_upload(place.place, key, facts->region, &bundle, deadline_ms, err) < 0)
        return error_code(err);
    log_info("the bundle is at s3://%s/%s", place.place, key);
    log_console("the bundle is at s3://%s/%s", place.place, key);
    return 0;
}

void bundle_upload_once(const Config *config, const Facts *facts)
{
    Error err = {0};
    if (!bundle_upload_is_due(config, facts))
        return;
    int64_t deadline_ms = clock_now_ms() + BUNDLE_UPLOAD_LIMIT_MS;
    /* `init` and `serve` can meet the same failure. The second waits, and finds nothing to do. */
    AUTO_CLOSE int lock = file_lock(BUNDLE_LOCK_PATH, deadline_ms - PUT_TIMEOUT_MS, &err);
    if (lock == -ETIMEDOUT || !bundle_upload_is_due(config, facts))
        return;
    warnings_begin_step("bundle");
    if (upload(config, facts, deadline_ms, &err) < 0) {
        AUTO_FREE char *sentence =
            xasprintf("the bundle was not uploaded: %s; %s", err.message, error_remedy(&err));
        warning_publish("BundleNotUploaded", "%s", sentence);
        console_tell_warning("bundle", sentence);
    } else if (state_mark(STATE_BUNDLE_UPLOADED, facts->instance_id, &err) < 0) {
        log_error(&err);
    }
    warnings_end_step(true);
}

void bundle_upload_rearm(void)
{
    Error next_round = {0};
    (void)file_remove(state_path(STATE_BUNDLE_UPLOADED), &next_round);
}
