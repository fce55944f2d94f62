/* The FILE and FACTS of the commands that run away from a node. */
#pragma once

#include "cli/arguments.h"
#include "config/load.h"

typedef struct FactsOptions {
    const char *instance_type;
    const char *kubelet_version;
    const char *containerd_version;
    const char *file;
    const char *cluster;
    const char *region;
} FactsOptions;

/* Rows for a command's table of options. */
/* clang-format off */
#define FACTS_OPTIONS(given)                                                                       \
    {"instance-type", "TYPE", "The EC2 instance type, such as g4dn.xlarge",                        \
     .value = &(given).instance_type},                                                             \
    OTHER_FACTS_OPTIONS(given)
#define OTHER_FACTS_OPTIONS(given)                                                                 \
    {"cluster", "NAME", "The cluster's name, where the launcher adds it to the userData",          \
     .value = &(given).cluster},                                                                   \
    {"kubelet-version", "VERSION", "The kubelet's version (default: the newest known)",            \
     .value = &(given).kubelet_version},                                                           \
    {"containerd-version", "VERSION", "containerd's version (default: the newest known)",          \
     .value = &(given).containerd_version},                                                        \
    {"facts", "FILE", "Further facts, as JSON or YAML: region, zone, addresses, node name",        \
     .value = &(given).file}
/* clang-format on */

/* In all of these every failure, of the options too, becomes a diagnostic. */

/* ret gets only the facts that were given. */
bool input_read_facts(const FactsOptions *given, Facts *ret, Diagnostics *diagnostics);
/* Reads the file at path, or standard input for "-". */
bool input_read_file(const char *path, const FactsOptions *given, ConfigInputs *ret,
                     Diagnostics *diagnostics);
/* Both. The diagnostics are from then on printed with path, which must outlive them. */
bool input_read(const char *path, const FactsOptions *given, Facts *ret_facts, ConfigInputs *ret,
                Diagnostics *diagnostics);
/* Loads what was read, with its shell parts, and says if it is valid. options needs its facts. */
bool input_judge(const ConfigInputs *inputs, LoadOptions options, Config *ret,
                 Diagnostics *diagnostics);
/* Reads and loads; options.facts is ignored. */
bool input_load(const char *path, const FactsOptions *given, LoadOptions options, Facts *ret_facts,
                Config *ret, Diagnostics *diagnostics);
