#include "base/clock.h"
#include "base/file_events.h"
#include "base/log.h"
#include "boot/scripts.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "config/describe.h"
#include "diagnose/waterfall.h"
#include "node/kubelet_settings.h"
#include "state/files.h"
#include "state/plan.h"
#include "state/timeline.h"

static int read_timeline(bool wait, Timeline *ret, Error *err)
{
    if (!wait)
        return timeline_read(ret, err);
    scripts_release();
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, err);
    if (watch < 0)
        return error_default_fix(err, "run it with sudo");
    for (;;) {
        if (timeline_read(ret, err) < 0)
            return error_code(err);
        if (ret->state != BOOT_BOOTING)
            return 0;
        (void)file_events_wait(watch, NO_DEADLINE);
    }
}

static void print_timeline(const Timeline *timeline)
{
    waterfall_print(timeline, stdout);
    for (StepId id = 0; id < STEP_COUNT; id++) {
        const Error *error = &timeline->steps[id].error;
        if (timeline->steps[id].state == STEP_FAILED)
            printf("\nFAILED %s: %s; %s\n", step_name(id), error->message, error->fix);
    }
}

static void print_json(const Timeline *timeline, const Config *config)
{
    AUTO_JSON cJSON *json = timeline_to_json(timeline);
    if (config->document) {
        json_set(json, "config", config_without_secrets(config));
        json_set(json, "origins", cJSON_Duplicate(config->origins, true));
    }
    AUTO_FREE char *text = json_format(json);
    fputs(text, stdout);
}

int command_status(int argc, char **argv)
{
    bool json = false, svg = false, wait = false;
    const Option options[] = {
        {"json", NULL, "Print one JSON object", .flag = &json},
        {"svg", NULL, "Print the timeline as a picture", .flag = &svg},
        {"wait", NULL, "Wait until the node is ready or the boot has failed", .flag = &wait},
    };
    const Usage usage = {
        "gpuboot status [options]",
        "Shows each step's state and time and, to root, each value in force and its origin.\n"
        "Exits with 0 only if the node is ready.",
        "gpuboot status --wait",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (json && svg)
        return arguments_mistake(&usage, "give --json or --svg, not both");

    Timeline timeline;
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error err = {0};
    if (read_timeline(wait, &timeline, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    if (plan_read(&config, &facts, &err) == 0 && facts.node_name)
        kubelet_fill_defaults(&config, &facts);
    if (json) {
        print_json(&timeline, &config);
    } else if (svg) {
        waterfall_print_svg(&timeline, stdout);
    } else {
        print_timeline(&timeline);
        if (config.document)
            putchar('\n');
        config_describe(&config, stdout);
    }
    return timeline.state == BOOT_READY ? EXIT_SUCCESS : EXIT_FAILURE;
}
