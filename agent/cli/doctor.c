#include "diagnose/doctor.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "diagnose/bundle.h"
#include "diagnose/bundle_upload.h"
#include "node/environment.h"
#include "state/plan.h"

static int write_bundle(const char *path, const Config *config, const Diagnostics *diagnostics,
                        Error *err)
{
    AUTO_BUFFER Buffer bundle = {0};
    bundle_make(config, diagnostics, NO_DEADLINE, &bundle);
    return file_write(path, bundle.data, bundle.size, 0600, err) < 0
               ? error_fix(err, "name a file in a directory that you may write to and that has "
                                "room, such as /run")
               : 0;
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
        doctor_examine(&config, &facts, &diagnostics);
    }
    AUTO_JSON cJSON *findings = doctor_to_json(&diagnostics);
    AUTO_FREE char *text = json_format(findings);
    if (json)
        fputs(text, stdout);
    else if (diagnostics.count > 0)
        diagnostics_print(&diagnostics, stdout);
    else
        puts("The node is ready, and nothing is wrong.");

    if (bundle && write_bundle(bundle, &config, &diagnostics, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    return diagnostics_first_error(&diagnostics) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_upload_bundle(int argc, char **argv)
{
    const Usage usage = {"gpuboot upload-bundle",
                         .summary = "Run by init and serve, for report.bundle."};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    if (!child_take_plan(&config, &facts))
        return EXIT_FAILURE;
    bundle_upload_once(&config, &facts);
    return EXIT_SUCCESS;
}
