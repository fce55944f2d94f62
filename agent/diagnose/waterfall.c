#include "diagnose/waterfall.h"

#include "base/clock.h"
#include "diagnose/svg.h"

#define BAR_COLUMNS 40

typedef struct Span {
    int64_t start_ms;
    int64_t length_ms;
} Span;

static Span span_of_step(const StepRecord *step)
{
    int64_t end_ms = step->state == STEP_RUNNING ? clock_now_ms() : step->end_ms;
    return (Span){step->start_ms, end_ms - step->start_ms};
}

static Span span_of_boot(const Timeline *timeline)
{
    int64_t first_ms = NO_DEADLINE, last_ms = 0;
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        Span span = span_of_step(step);
        if (step->state != STEP_PENDING && span.start_ms < first_ms)
            first_ms = span.start_ms;
        if (span.start_ms + span.length_ms > last_ms)
            last_ms = span.start_ms + span.length_ms;
    }
    return (Span){first_ms, last_ms > first_ms ? last_ms - first_ms : 1};
}

static bool has_bar(const StepRecord *step)
{
    return step->state != STEP_PENDING && step->state != STEP_SKIPPED;
}

static int position(Span boot, int64_t time_ms, int width)
{
    return (int)((time_ms - boot.start_ms) * (width - 1) / boot.length_ms);
}

void waterfall_print(const Timeline *timeline, FILE *stream)
{
    Span boot = span_of_boot(timeline);
    fprintf(stream, "State: %s\n\n%-12s %-7s %7s %7s  # is the critical path\n",
            boot_state_name(timeline->state), "STEP", "STATE", "AT (s)", "TOOK");
    for (size_t i = 0; i < timeline->count; i++) {
        const StepRecord *step = &timeline->steps[i];
        Span span = span_of_step(step);
        if (!has_bar(step)) {
            fprintf(stream, "%-12s %s\n", step->name, step_state_name(step->state));
            continue;
        }
        int column = position(boot, span.start_ms, BAR_COLUMNS);
        fprintf(stream, "%-12s %-7s %7.2f %7.2f  %*s", step->name, step_state_name(step->state),
                (double)span.start_ms / 1000, (double)span.length_ms / 1000, column, "");
        for (; column <= position(boot, span.start_ms + span.length_ms, BAR_COLUMNS); column++)
            fputc(step->critical ? '#' : '-', stream);
        fputc('\n', stream);
    }
}

void waterfall_print_svg(const Timeline *timeline, FILE *stream)
{
    Span boot = span_of_boot(timeline);
    Svg svg = {stream, boot.start_ms, .length_ms = boot.length_ms};
    AUTO_FREE char *title =
        xasprintf("gpuboot: %s. The critical path is dark.", boot_state_name(timeline->state));
    svg_begin(&svg, title, timeline->count);
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        Span span = span_of_step(step);
        AUTO_FREE char *length = xasprintf("%.2f s", (double)span.length_ms / 1000);
        const char *color = step->state == STEP_FAILED ? SVG_RED
                            : step->critical           ? SVG_DARK
                                                       : SVG_LIGHT;
        svg_add_row(&svg, has_bar(step)
                              ? &(SvgRow){step->name, length, color, span.start_ms,
                                          .length_ms = span.length_ms}
                              : &(SvgRow){step->name, .note = step_state_name(step->state)});
    }
    svg_end(&svg);
}
