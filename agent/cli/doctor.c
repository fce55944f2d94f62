#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "diagnose/bundle.h"
#include "diagnose/join.h"
#include "node/environment.h"
#include "state/files.h"
#include "state/gpu_inventory.h"
#include "state/plan.h"
#include "state/timeline.h"
#include "state/warnings.h"

static void add_warnings(Diagnostics *diagnostics)
{
    AUTO_JSON cJSON *warnings = warnings_read();
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, warnings) {
        AUTO_FREE char *message = xstrdup(warning->valuestring);
        char *fix = strstr(message, "; ");
        if (fix)
            *fix = '\0';
        diagnostics_add(diagnostics, SEVERITY_WARNING, warning->string, (Origin){0},
                        fix ? fix + 2 : "see the Node's events", "%s", message);
    }
}

static void add_gpu_faults(Diagnostics *diagnostics)
{
    AUTO_JSON cJSON *faults = NULL;
    Error none = {0};
    const cJSON *fault = NULL;
    (void)json_read_file(GPU_FAULTS_PATH, &faults, &none);
    cJSON_ArrayForEach (fault, faults) {
        Error error;
        json_to_error(fault, &error);
        diagnostics_add(diagnostics, SEVERITY_ERROR, "gpu-unhealthy", (Origin){0}, error.fix, "%s",
                        error.message);
    }
}

/* The kubelet's step is left out once its cause has been looked into afresh. */
static void add_steps(const Timeline *timeline, bool join_examined, Diagnostics *diagnostics)
{
    for (StepId id = 0; id < STEP_COUNT; id++) {
        const StepRecord *step = &timeline->steps[id];
        AUTO_FREE char *code = xasprintf("%s-failed", step_name(id));
        if (step->state == STEP_FAILED && !(id == STEP_KUBELET && join_examined))
            diagnostics_add(diagnostics, SEVERITY_ERROR, code, (Origin){0}, step->error.fix, "%s",
                            step->error.message);
    }
    if (timeline->state == BOOT_READY || diagnostics_first_error(diagnostics))
        return;
    bool has_started = timeline->steps[STEP_CONFIG].state != STEP_PENDING;
    diagnostics_add(diagnostics, SEVERITY_ERROR, "not-finished", (Origin){0},
                    has_started ? "wait for it with 'gpuboot status --wait'"
                                : "see 'systemctl status gpuboot', or run 'gpuboot install'",
                    has_started ? "the boot has not ended yet" : "the boot has not started");
}

static void examine(const Config *config, const Facts *facts, Diagnostics *diagnostics)
{
    Timeline timeline;
    Error ignored = {0};
    (void)timeline_read(&timeline, &ignored);
    bool has_tried = facts->node_name && timeline.steps[STEP_KUBELET].state != STEP_PENDING;
    if (has_tried)
        join_diagnose(config, facts, diagnostics);
    else
        join_check_disks(diagnostics);
    add_gpu_faults(diagnostics);
    add_steps(&timeline, diagnostics->count > 0 && has_tried, diagnostics);
    add_warnings(diagnostics);
}

int command_doctor(int argc, char **argv)
{
    bool json = false;
    const char *bundle = NULL;
    const Option options[] = {
        {"json", NULL, "Print one JSON object", .flag = &json},
        {"bundle", "FILE", "Also write the logs and files, without secrets, as a .tar.gz",
         .value = &bundle},
    };
    const Usage usage = {
        "gpuboot doctor [options]",
        "Finds why the node is not ready and says how to fix it. Exits with 0 if nothing is wrong.",
        "sudo gpuboot doctor --bundle /tmp/node.tar.gz",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    Error err = {0};
    if (plan_read(&config, &facts, &err) == -EACCES) {
        diagnostics_add(&diagnostics, SEVERITY_ERROR, "not-root", (Origin){0}, "run it with sudo",
                        "only root can examine the node");
    } else {
        environment_export(&config);
        examine(&config, &facts, &diagnostics);
    }
    AUTO_JSON cJSON *findings = cJSON_CreateObject();
    json_set(findings, "diagnostics", diagnostics_to_json(&diagnostics));
    AUTO_FREE char *text = json_format(findings);
    if (json)
        fputs(text, stdout);
    else if (diagnostics.count > 0)
        diagnostics_print(&diagnostics, stdout);
    else
        puts("The node is ready, and nothing is wrong.");

    if (bundle && bundle_write(bundle, &config, findings, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    return diagnostics_first_error(&diagnostics) ? EXIT_FAILURE : EXIT_SUCCESS;
}
