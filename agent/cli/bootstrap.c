/* gpuboot, called as bootstrap.sh. */
#include "base/log.h"
#include "boot/boot.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "config/bootstrap_call.h"

static const char *read_variable(void *unused, const char *name)
{
    (void)unused;
    return getenv(name);
}

static void print_usage(FILE *stream)
{
    fputs("Usage: bootstrap.sh [options] CLUSTER\n\nThis is gpuboot. Each option takes the next "
          "word, and defaults to its variable:\n",
          stream);
    bootstrap_print_options(stream);
}

int command_bootstrap(int argc, char **argv)
{
    if (argc > 1 && (text_equal(argv[1], "-h") || text_equal(argv[1], "--help"))) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    BootstrapCall call = {argv + 1, (size_t)argc - 1, read_variable, .origin = {"bootstrap.sh"}};
    AUTO_JSON cJSON *values = bootstrap_call_values(&call, &diagnostics);
    AUTO_JSON cJSON *spec = bootstrap_values_to_spec(values, call.origin, &diagnostics);
    if (!json_string(spec, "cluster.name"))
        diagnostics_add(&diagnostics, SEVERITY_ERROR, "missing-field", call.origin,
                        "pass it as an argument", "the cluster's name is missing");
    diagnostics_print(&diagnostics, stderr);

    const Diagnostic *error = diagnostics_first_error(&diagnostics);
    if (error) {
        log_console("FAILED config: bootstrap.sh: %s; %s", error->message, error->fix);
        return EXIT_USAGE;
    }
    return boot_run(&(BootOptions){.script_spec = spec, .omitted_steps = STEPS_AFTER_JOIN});
}
