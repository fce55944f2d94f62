#include "diagnose/waterfall.h"

#include "base/clock.h"

#define BAR_COLUMNS 40
#define SVG_LABEL_WIDTH 110
#define SVG_BAR_WIDTH 520
#define SVG_WIDTH 720
#define SVG_ROW_HEIGHT 22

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
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "font-family=\"sans-serif\" font-size=\"13\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
            "<text x=\"8\" y=\"18\" font-weight=\"bold\">gpuboot: %s. The critical path is dark."
            "</text>\n",
            SVG_WIDTH, ((int)timeline->count + 2) * SVG_ROW_HEIGHT,
            boot_state_name(timeline->state));
    for (size_t i = 0; i < timeline->count; i++) {
        const StepRecord *step = &timeline->steps[i];
        Span span = span_of_step(step);
        int y = ((int)i + 2) * SVG_ROW_HEIGHT;
        fprintf(stream, "<text x=\"8\" y=\"%d\">%s</text>\n", y, step->name);
        if (!has_bar(step)) {
            fprintf(stream, "<text x=\"%d\" y=\"%d\" fill=\"gray\">%s</text>\n", SVG_LABEL_WIDTH, y,
                    step_state_name(step->state));
            continue;
        }
        int left = SVG_LABEL_WIDTH + position(boot, span.start_ms, SVG_BAR_WIDTH);
        int right = SVG_LABEL_WIDTH + position(boot, span.start_ms + span.length_ms, SVG_BAR_WIDTH);
        fprintf(stream,
                "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"14\" fill=\"%s\"/>"
                "<text x=\"%d\" y=\"%d\">%.2f s</text>\n",
                left, y - 12, right - left + 1,
                step->state == STEP_FAILED ? "#c62828"
                : step->critical           ? "#1a4f8b"
                                           : "#a9c7e8",
                right + 6, y, (double)span.length_ms / 1000);
    }
    fputs("</svg>\n", stream);
}
