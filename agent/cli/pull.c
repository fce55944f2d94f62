#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "image/prepull.h"
#include "model/plan.h"
#include "node/environment.h"

int command_pull_background(int argc, char **argv)
{
    const Usage usage = {"gpuboot pull-background",
                         .summary = "Run by serve, for the pulls that outlast init."};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error err = {0};
    if (plan_read(&config, &facts, &err) == 0) {
        environment_export(&config);
        if (prepull_images(&config, PREPULL_IN_BACKGROUND, &err) == 0)
            return EXIT_SUCCESS;
    }
    log_error(&err);
    return EXIT_FAILURE;
}
