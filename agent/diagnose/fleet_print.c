#include "diagnose/fleet_print.h"

#include "base/utf8.h"
#include "diagnose/svg.h"
#include "format/json_index.h"

#define COLUMNS 100
#define REASONS_SHOWN 3
#define VERSIONS_SHOWN 4

static void print_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2, 3);

/* The Nodes' words are anyone's, so nothing in them may steer a terminal. */
static void print_line(FILE *stream, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    const char *at = line;
    for (int column = 0; *at && column < COLUMNS; column++) {
        size_t length = utf8_character_length(at);
        bool is_control = (unsigned char)*at < ' ' || *at == 0x7f ||
                          (*at == '\xc2' && (unsigned char)at[1] < 0xa0);
        if (column == COLUMNS - 1 && at[length ? length : 1])
            fputs("…", stream);
        else if (length == 0 || is_control)
            fputc(' ', stream);
        else
            (void)fwrite(at, 1, length, stream);
        at += length ? length : 1;
    }
    fputc('\n', stream);
}

static double seconds(const cJSON *object, const char *key)
{
    return (double)json_int(object, key, 0) / 1000;
}

static long long count_of(const cJSON *object, const char *key)
{
    return json_int(object, key, 0);
}

/* Takes the member with the most nodes out of an object. The caller frees it. */
static cJSON *take_largest(cJSON *groups)
{
    cJSON *largest = groups->child, *each = NULL;
    cJSON_ArrayForEach (each, groups) {
        if (cJSON_IsNumber(each) ? each->valuedouble > largest->valuedouble
                                 : count_of(each, "nodes") > count_of(largest, "nodes"))
            largest = each;
    }
    return cJSON_DetachItemViaPointer(groups, largest);
}

static void print_totals(const cJSON *summary, FILE *stream)
{
    AUTO_JSON cJSON *versions = cJSON_Duplicate(json_member(summary, "versions"), true);
    AUTO_BUFFER Buffer names = {0};
    for (int i = 0; i < VERSIONS_SHOWN && versions->child; i++) {
        AUTO_JSON cJSON *version = take_largest(versions);
        buffer_printf(&names, "%s%s on %d", i ? ", " : " (", version->string, version->valueint);
    }
    if (names.size > 0)
        buffer_add(&names, versions->child ? ", and others)" : ")");
    print_line(stream, "Nodes with gpuboot: %lld%s. Ready: %lld. Without gpuboot: %lld.",
               count_of(summary, "nodes"), buffer_text(&names), count_of(summary, "ready"),
               count_of(summary, "otherNodes"));
    if (count_of(summary, "unreadableTimelines") > 0)
        print_line(stream, "Timelines that cannot be read: %lld.",
                   count_of(summary, "unreadableTimelines"));
}

static void print_step(const char *name, const cJSON *step, FILE *stream)
{
    long long nodes = count_of(step, "nodes");
    AUTO_FREE char *rest =
        json_member(step, "critical")
            ? xasprintf(" %8.1f %8lld%% %7lld", seconds(step, "medianStartMs"),
                        100 * count_of(step, "critical") / nodes, count_of(step, "failed"))
            : xstrdup("");
    print_line(stream, "%-12s %6lld %8.1f %8.1f %8.1f%s", name, nodes, seconds(step, "medianMs"),
               seconds(step, "p95Ms"), seconds(step, "maxMs"), rest);
}

static void print_steps(const cJSON *summary, FILE *stream)
{
    const cJSON *steps = json_member(summary, "steps"), *step = NULL;
    if (steps->child)
        print_line(stream, "%-12s %6s %8s %8s %8s %8s %9s %7s", "STEP", "NODES", "MEDIAN s",
                   "P95 s", "MAX s", "STARTS s", "CRITICAL", "FAILED");
    cJSON_ArrayForEach (step, steps)
        print_step(json_string(step, "name"), step, stream);
    if (json_int(summary, "boot.nodes", 0) > 0)
        print_step("whole boot", json_member(summary, "boot"), stream);
}

static void print_slowest(const cJSON *slowest, FILE *stream)
{
    const cJSON *node = NULL;
    if (slowest->child)
        print_line(stream, "Slowest:");
    cJSON_ArrayForEach (node, slowest) {
        const char *type = json_string(node, "instanceType");
        print_line(stream, "%7.1f s  %s  %s  %s took %.1f s", seconds(node, "bootMs"),
                   json_string(node, "name"), type ? type : "-", json_string(node, "longestStep"),
                   seconds(node, "longestStepMs"));
    }
}

/* By reason, each as its first node with the number of all. */
static cJSON *group_by_reason(const cJSON *nodes)
{
    AUTO_JSON_INDEX JsonIndex index = {0};
    cJSON *groups = cJSON_CreateObject();
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, nodes) {
        cJSON *group = json_index_find(&index, groups, json_string(node, "reason"));
        if (!group)
            group = json_index_set(&index, groups, json_string(node, "reason"),
                                   cJSON_Duplicate(node, true));
        json_set_int(group, "nodes", count_of(group, "nodes") + 1);
    }
    return groups;
}

static void print_unready(const cJSON *nodes, FILE *stream)
{
    AUTO_JSON cJSON *groups = group_by_reason(nodes);
    AUTO_BUFFER Buffer others = {0};
    if (groups->child)
        print_line(stream, "Not ready (--json lists each):");
    for (int i = 0; groups->child && others.size < COLUMNS; i++) {
        AUTO_JSON cJSON *group = take_largest(groups);
        if (i >= REASONS_SHOWN) {
            buffer_printf(&others, "%s%lld %s", others.size ? ", " : "", count_of(group, "nodes"),
                          group->string);
            continue;
        }
        print_line(stream, "%7lld %s%s %s", count_of(group, "nodes"), group->string,
                   count_of(group, "nodes") > 1 ? ", such as" : ":", json_string(group, "name"));
        print_line(stream, "        %s", json_string(group, "message"));
    }
    if (others.size > 0)
        print_line(stream, "    and %s", others.data);
}

void fleet_print(const cJSON *summary, FILE *stream)
{
    print_totals(summary, stream);
    print_steps(summary, stream);
    print_slowest(json_member(summary, "slowest"), stream);
    print_unready(json_member(summary, "notReady"), stream);
}

void fleet_print_svg(const cJSON *summary, FILE *stream)
{
    const cJSON *steps = json_member(summary, "steps"), *step = NULL;
    int64_t end_ms = 1;
    cJSON_ArrayForEach (step, steps) {
        int64_t tail_ms = json_int(step, "medianStartMs", 0) + json_int(step, "p95Ms", 0);
        end_ms = tail_ms > end_ms ? tail_ms : end_ms;
    }
    AUTO_FREE char *title = xasprintf("%lld nodes: each step's median, and its 95th percentile in "
                                      "gray. Dark steps are mostly critical.",
                                      count_of(summary, "nodes"));
    Svg svg = {stream, .length_ms = end_ms};
    svg_begin(&svg, title, (size_t)cJSON_GetArraySize(steps));
    cJSON_ArrayForEach (step, steps) {
        AUTO_FREE char *note =
            xasprintf("%.1f s, %.1f s", seconds(step, "medianMs"), seconds(step, "p95Ms"));
        svg_add_row(&svg,
                    &(SvgRow){json_string(step, "name"), note,
                              2 * count_of(step, "critical") > count_of(step, "nodes") ? SVG_DARK
                                                                                       : SVG_LIGHT,
                              json_int(step, "medianStartMs", 0), json_int(step, "medianMs", 0),
                              json_int(step, "p95Ms", 0)});
    }
    svg_end(&svg);
}
