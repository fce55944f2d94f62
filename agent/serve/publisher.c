#include "serve/publisher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "serve/metrics.h"
#include "state/console.h"
#include "state/files.h"

#define CONSOLE_SUBJECT "serve"

static void settle_write(int r, const Error *err, bool *has_failed, int64_t *wake_ms)
{
    if (r < 0 && !*has_failed)
        log_error(err);
    if (r == -ENOSPC)
        clock_wake_by(wake_ms, clock_now_ms() + SECOND_MS);
    *has_failed = r < 0;
}

static void write_metrics(Publisher *publisher, const Situation *situation, const Verdict *verdict,
                          const Timeline *shown, int64_t *wake_ms)
{
    const char *chosen = situation->config.report.metrics_file;
    const char *path = chosen ? chosen : METRICS_PATH;
    AUTO_FREE char *text = metrics_format(verdict, shown, situation);
    Error err = {0};
    if (publisher->metrics_path && !text_equal(publisher->metrics_path, path))
        (void)file_remove(publisher->metrics_path, &err);
    text_replace(&publisher->metrics_path, path);
    int r = file_write_news(path, text, 0644, &err);
    if (r < 0 && r != -ENOSPC)
        (void)error_fix(&err, "correct report.metricsFile");
    settle_write(r, &err, &publisher->metrics_have_failed, wake_ms);
}

/*
 * `init` tells the console of the steps that it has begun. The timeline is read anew, since a step
 * can begin and fail between the situation's look at the timeline and its look at the holds.
 */
static bool init_tells_of(const Diagnostic *cause)
{
    AUTO_FREE char *step = xstrndup(cause->code, strcspn(cause->code, "-"));
    Timeline timeline;
    Error none = {0};
    return text_equal(cause->code + strlen(step), "-failed") &&
           timeline_read(&timeline, &none) == 0 &&
           timeline_step(&timeline, step)->state != STEP_PENDING;
}

static void tell_console(Publisher *publisher, const Verdict *verdict)
{
    Verdict news = {0};
    for (size_t i = 0; i < verdict->causes.count && verdict->readiness == READINESS_FAILED; i++) {
        const Diagnostic *cause = &verdict->causes.items[i];
        if (!init_tells_of(cause))
            verdict_add_sentence(&news, cause->message, cause->fix);
    }
    if (news.message && !text_equal(news.message, publisher->told_console))
        console_tell_failure(CONSOLE_SUBJECT, news.message);
    else if (verdict->readiness == READINESS_READY && publisher->told_console)
        console_forget(CONSOLE_SUBJECT);
    if (news.message || verdict->readiness == READINESS_READY)
        text_replace(&publisher->told_console, news.message);
    verdict_clear(&news);
}

void publisher_publish(Publisher *publisher, const Situation *situation, const NodeReport *report,
                       const Timeline *shown, int64_t *wake_ms)
{
    Error err = {0};
    /* First, since whoever waits for the report may read the metrics next. */
    write_metrics(publisher, situation, &report->verdict, shown, wake_ms);
    settle_write(node_report_publish(report, &err), &err, &publisher->report_has_failed, wake_ms);
    tell_console(publisher, &report->verdict);
}
