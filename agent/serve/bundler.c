#include "serve/bundler.h"

#include "diagnose/bundle_upload.h"

#define TRY_EVERY_MS (10 * MINUTE_MS)

static bool is_due(const Situation *situation, const Verdict *verdict)
{
    return verdict->readiness == READINESS_FAILED &&
           bundle_upload_is_due(&situation->config, &situation->facts);
}

bool bundler_delays_repair(const Bundler *bundler, const Situation *situation,
                           const Verdict *verdict)
{
    return !bundler->has_had_its_turn && is_due(situation, verdict);
}

void bundler_tend(Bundler *bundler, const Situation *situation, const Verdict *verdict,
                  int64_t *wake_ms)
{
    /* A step that keeps failing need not spoil the verdict, and each try would upload anew. */
    if (verdict->readiness == READINESS_READY && situation->timeline.state == BOOT_READY) {
        bundle_upload_rearm();
        bundler->due_since_ms = 0;
        bundler->has_had_its_turn = false;
    } else if (!bundler->due_since_ms && is_due(situation, verdict)) {
        bundler->due_since_ms = clock_now_ms();
    }
    /* A new purpose is a new try. The child sees for itself whether one is still due. */
    AUTO_FREE char *try =
        xasprintf("%lld %s", (long long)((clock_now_ms() - bundler->due_since_ms) / TRY_EVERY_MS),
                  situation->plan.text);
    bundler->child.name = "the upload of the bundle";
    supervised_want(&bundler->child,
                    bundler->due_since_ms ? ARGV(process_self(), "upload-bundle") : NULL, try);
    supervised_tend(&bundler->child, NULL, wake_ms);
    if (bundler->due_since_ms && !bundler->has_had_its_turn &&
        (bundler->child.has_succeeded ||
         clock_has_come(bundler->due_since_ms + BUNDLE_UPLOAD_LIMIT_MS, wake_ms))) {
        bundler->has_had_its_turn = true;
        clock_wake_by(wake_ms, clock_now_ms());
    }
}
