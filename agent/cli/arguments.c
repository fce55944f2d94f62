#include "cli/arguments.h"

#include <stdio.h>

int arguments_mistake(const Usage *usage, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *mistake = xvasprintf(format, args);
    va_end(args);

    fprintf(stderr, "gpuboot: %s\nUsage: %s\nAdd --help for the options.\n", mistake,
            usage->synopsis);
    return EXIT_USAGE;
}

static void print_help(const Usage *usage)
{
    printf("Usage: %s\n\n%s\n", usage->synopsis, usage->summary);
    if (usage->option_count > 0)
        puts("\nOptions:");
    for (size_t i = 0; i < usage->option_count; i++) {
        const Option *option = &usage->options[i];
        AUTO_BUFFER Buffer form = {0};
        if (option->letter)
            buffer_printf(&form, "-%c, ", option->letter);
        buffer_printf(&form, "--%s %s", option->name,
                      option->placeholder ? option->placeholder : "");
        printf("  %-28s %s\n", form.data, option->help ? option->help : "");
    }
    if (usage->example)
        printf("\nExample:\n  %s\n", usage->example);
}

static const Option *find_option(const Usage *usage, const char *word)
{
    for (size_t i = 0; i < usage->option_count; i++) {
        const Option *option = &usage->options[i];
        if (text_equal(text_after(word, "--"), option->name) ||
            (option->letter && word[1] == option->letter && !word[2]))
            return option;
    }
    return NULL;
}

/* words starts at the option and ends in NULL. Returns how many it used, or 0 after a mistake. */
static int read_option(const Usage *usage, char **words)
{
    const char *equals = strchr(words[0], '=');
    AUTO_FREE char *name = xstrndup(words[0], strcspn(words[0], "="));
    const Option *option = find_option(usage, name);
    const char *value = equals ? equals + 1 : words[1];

    if (!option) {
        arguments_mistake(usage, "there is no option %s", name);
        return 0;
    }
    if (option->flag) {
        if (equals && !text_equal(value, "true") && !text_equal(value, "false")) {
            arguments_mistake(usage, "%s takes no value", name);
            return 0;
        }
        *option->flag = !equals || text_equal(value, "true");
        return 1;
    }
    if (!value) {
        arguments_mistake(usage, "%s needs a value", name);
        return 0;
    }
    if (option->values)
        list_add(option->values, value);
    else
        *option->value = value;
    return equals ? 1 : 2;
}

void arguments_parse(const Usage *usage, int argc, char **argv, StringList *ret_operands)
{
    bool options_ended = false;
    size_t operand_count = 0;

    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (options_ended || word[0] != '-' || !word[1]) {
            if (++operand_count > usage->max_operands)
                exit(arguments_mistake(usage, "'%s' is one argument too many", word));
            list_add(ret_operands, word);
        } else if (text_equal(word, "--")) {
            options_ended = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            print_help(usage);
            exit(EXIT_SUCCESS);
        } else {
            int used = read_option(usage, argv + i);
            if (used == 0)
                exit(EXIT_USAGE);
            i += used - 1;
        }
    }
    if (operand_count < usage->min_operands)
        exit(arguments_mistake(usage, "an argument is missing"));
}
