/* The FILE and FACTS of the commands that run away from a node. */
#pragma once

#include "cli/arguments.h"
#include "config/load.h"

typedef struct FactsOptions {
    const char *instance_type;
    const char *kubelet_version;
    const char *containerd_version;
    const char *file;
} FactsOptions;

/* Rows for a command's table of options. */
/* clang-format off */
#define FACTS_OPTIONS(given)                                                                       \
    {"instance-type", "TYPE", "The EC2 instance type, such as g4dn.xlarge",                        \
     .value = &(given).instance_type},                                                             \
    OTHER_FACTS_OPTIONS(given)
#define OTHER_FACTS_OPTIONS(given)                                                                 \
    {"kubelet-version", "VERSION", "The kubelet's version (default: the newest known)",            \
     .value = &(given).kubelet_version},                                                           \
    {"containerd-version", "VERSION", "containerd's version (default: the newest known)",          \
     .value = &(given).containerd_version},                                                        \
    {"facts", "FILE", "Further facts, as JSON or YAML: region, zone, addresses, node name",        \
     .value = &(given).file}
/* clang-format on */

/*
 * Reads the file at path, or standard input for "-". Every failure, of the options too, becomes a
 * diagnostic. ret_facts gets only the facts that were given.
 */
bool input_read(const char *path, const FactsOptions *given, Facts *ret_facts, ConfigInputs *ret,
                Diagnostics *diagnostics);
/* Also loads it, with its shell parts read; options.facts is ignored. Says if it is valid. */
bool input_load(const char *path, const FactsOptions *given, LoadOptions options, Facts *ret_facts,
                Config *ret, Diagnostics *diagnostics);
