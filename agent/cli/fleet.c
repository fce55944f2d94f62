#include "diagnose/fleet.h"

#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "config/unwrap.h"
#include "diagnose/fleet_print.h"

static int summarize(const char *path, cJSON **ret, Error *err)
{
    AUTO_BUFFER Buffer text = {0};
    int r = path ? file_read(path, FLEET_SIZE_LIMIT, &text, err)
                 : file_read_fd(STDIN_FILENO, FLEET_SIZE_LIMIT, &text);
    if (r == -EFBIG) {
        (void)error_set(err, r, "the input is larger than the limit of 1 GiB");
        return error_fix(err, "select fewer nodes, with kubectl's -l");
    }
    if (r < 0 && !path)
        (void)error_errno(err, r, "read standard input");
    if (r < 0)
        return error_fix(err, "name a readable file, or - for standard input");
    if (unwrap_encodings(&text, &(size_t){0}, err) < 0 || fleet_summarize(&text, ret, err) < 0)
        return error_wrap(err, "%s", path ? path : "standard input");
    return 0;
}

int command_fleet(int argc, char **argv)
{
    bool json = false, svg = false;
    const Option options[] = {
        {"json", NULL, "Print one JSON object, with every node that is not ready", .flag = &json},
        {"svg", NULL, "Print a picture of where the boots spend their time", .flag = &svg},
    };
    const Usage usage = {
        "gpuboot fleet [options] [FILE]",
        "Shows each step's median and tail, the slowest nodes, and those that are not ready.\n"
        "FILE, or else standard input, is what 'kubectl get nodes -o json' prints.",
        "kubectl get nodes -o json | gpuboot fleet",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .max_operands = 1,
    };
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);
    const char *path =
        operands.count > 0 && !text_equal(operands.items[0], "-") ? operands.items[0] : NULL;
    if (json && svg)
        return arguments_mistake(&usage, "give --json or --svg, not both");
    if (operands.count == 0 && isatty(STDIN_FILENO))
        return arguments_mistake(&usage, "pipe 'kubectl get nodes -o json' in, or name a FILE");

    AUTO_JSON cJSON *summary = NULL;
    Error err = {0};
    if (summarize(path, &summary, &err) < 0) {
        log_error(&err);
        return EXIT_USAGE;
    }
    AUTO_FREE char *text = json ? json_format(summary) : NULL;
    if (text)
        fputs(text, stdout);
    else
        (svg ? fleet_print_svg : fleet_print)(summary, stdout);
    return EXIT_SUCCESS;
}
