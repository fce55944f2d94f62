#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "image/service/service.h"

int command_image_service(int argc, char **argv)
{
    const Usage usage = {"gpuboot image-service",
                         .summary = "Run by systemd as the kubelet's image service, for podPulls."};
    arguments_parse(&usage, argc, argv, NULL);

    Error err = {0};
    if (image_service_run(&err) == 0)
        return EXIT_SUCCESS;
    log_error(&err);
    return EXIT_FAILURE;
}
