/* A command's options, as one table that gives both the parser and --help. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define EXIT_USAGE 2

/* Exactly one of flag, value and values is set. */
typedef struct Option {
    const char *name;        /* without the dashes */
    const char *placeholder; /* for the value, in the help */
    const char *help;
    char letter; /* a short form, or 0 */
    bool *flag;
    const char **value;
    StringList *values; /* for an option that may be repeated */
} Option;

typedef struct Usage {
    const char *synopsis; /* "gpuboot check [options] FILE" */
    const char *summary;
    const char *example;
    const Option *options;
    size_t option_count;
    size_t min_operands;
    size_t max_operands;
} Usage;

/*
 * Options and operands may be mixed. Exits with 0 after --help, and with EXIT_USAGE on a mistake.
 * ret_operands may be NULL if the command takes none.
 */
void arguments_parse(const Usage *usage, int argc, char **argv, StringList *ret_operands);

/* Prints the mistake and the synopsis, and gives EXIT_USAGE. */
int arguments_mistake(const Usage *usage, const char *format, ...) PRINTF_LIKE(2, 3);
