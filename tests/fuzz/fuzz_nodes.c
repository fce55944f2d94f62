/* A cluster's Nodes for `fleet`, whose labels, annotations and conditions are anyone's. */
#include "base/utf8.h"
#include "diagnose/fleet.h"
#include "diagnose/fleet_print.h"
#include "fuzz.h"
#include "state/timeline_line.h"

/* What is written of a timeline reads back as that. */
static void try_timeline(const char *line)
{
    static Timeline first, second;
    if (!timeline_line_parse(line, &first))
        return;
    AUTO_FREE char *written = timeline_line_format(&first);
    REQUIRE(timeline_line_parse(written, &second) && second.count == first.count &&
            second.state == first.state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON cJSON *summary = NULL;
    AUTO_FREE char *shown = NULL;
    size_t shown_size = 0;
    Error err = {0};
    buffer_append(&text, data, size);
    try_timeline(buffer_text(&text));
    if (fleet_summarize(&text, &summary, &err) < 0) {
        REQUIRE(*err.message && *err.fix);
        return 0;
    }
    REQUIRE(json_int(summary, "nodes", -1) ==
            json_int(summary, "ready", -1) + cJSON_GetArraySize(json_member(summary, "notReady")));
    FILE *stream = open_memstream(&shown, &shown_size);
    fleet_print(summary, stream);
    fleet_print_svg(summary, stream);
    (void)fclose(stream);
    REQUIRE(utf8_is_valid(shown) && !strchr(shown, '\x1b'));
    return 0;
}
