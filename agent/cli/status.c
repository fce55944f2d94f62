#include "base/clock.h"
#include "base/file_events.h"
#include "base/log.h"
#include "boot/scripts.h"
#include "boot/steps.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "config/describe.h"
#include "diagnose/findings.h"
#include "diagnose/view.h"
#include "diagnose/waterfall.h"
#include "node/kubelet_settings.h"
#include "state/gpu_faults.h"
#include "state/store.h"

static int look(Timeline *ret_timeline, Verdict *ret_verdict, Error *err)
{
    if (store_check_versions(err) < 0 || timeline_read(ret_timeline, err) < 0)
        return error_code(err);
    if (ret_timeline->count == 0)
        steps_blank_timeline(ret_timeline);
    verdict_clear(ret_verdict);
    view_read_verdict(ret_verdict);
    ret_timeline->state = view_state(ret_verdict, ret_timeline);
    return 0;
}

static int wait_for_outcome(Timeline *ret_timeline, Verdict *ret_verdict, Error *err)
{
    scripts_release();
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, err);
    if (watch < 0)
        return error_default_fix(err, "run it with sudo");
    for (;;) {
        if (look(ret_timeline, ret_verdict, err) < 0)
            return error_code(err);
        if (ret_timeline->state != BOOT_BOOTING)
            return 0;
        /* An `init` that is killed leaves no event. */
        (void)file_events_wait(watch, clock_now_ms() + 5 * SECOND_MS);
    }
}

static void print_timeline(const Timeline *timeline, const Verdict *verdict)
{
    waterfall_print(timeline, stdout);
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        if (step->state == STEP_FAILED)
            printf("\nFAILED %s: %s; %s\n", step->name, step->error.message, step->error.fix);
    }
    printf("\n%s: %s\n", verdict->reason, verdict->message);
}

static void read_findings(const Config *config, const Facts *facts, Findings *ret)
{
    AUTO_JSON cJSON *faults = gpu_faults_read();
    Error none = {0};
    ret->config = config;
    if (gpu_inventory_read(&ret->inventory, &none) == 0)
        efas_examine(facts->efa_count, &ret->efas);
    gpu_faults_apply(faults, &ret->inventory);
}

static void print_json(const Timeline *timeline, const Verdict *verdict, const Findings *findings)
{
    const Config *config = findings->config;
    AUTO_JSON cJSON *json = timeline_to_json(timeline);
    json_set_string(json, "gpubootVersion", GPUBOOT_VERSION);
    json_set_string(json, "reason", verdict->reason);
    json_set_string(json, "message", verdict->message);
    findings_add_to_json(findings, json);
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
        "Shows each step's state and time, whether the node is ready now and, to root, each value\n"
        "in force and its origin. Exits with 0 only if the node is ready.",
        "gpuboot status --wait",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (json && svg)
        return arguments_mistake(&usage, "give --json or --svg, not both");

    Timeline timeline;
    AUTO_VERDICT Verdict verdict = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error err = {0};
    if ((wait ? wait_for_outcome : look)(&timeline, &verdict, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    timeline_for_display(&timeline);
    if (plan_read(&config, &facts, &err) == 0 && facts.node_name)
        kubelet_fill_defaults(&config, &facts);
    AUTO_FINDINGS Findings findings = {0};
    read_findings(&config, &facts, &findings);
    if (json) {
        print_json(&timeline, &verdict, &findings);
    } else if (svg) {
        waterfall_print_svg(&timeline, stdout);
    } else {
        print_timeline(&timeline, &verdict);
        if (findings.inventory.count + config.check_count > 0)
            putchar('\n');
        findings_print(&findings, false, stdout);
        if (config.document)
            putchar('\n');
        config_describe(&config, stdout);
    }
    return timeline.state == BOOT_READY ? EXIT_SUCCESS : EXIT_FAILURE;
}
