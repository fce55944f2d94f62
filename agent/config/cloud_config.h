/* What a #cloud-config part writes and runs, restated as shell for the script reader. */
#pragma once

#include "config/parts.h"
#include "format/yaml.h"

/* Appends to files the parts that write files, and to commands those that run after all scripts. */
void cloud_config_to_scripts(const Part *part, YamlUsage *usage, Parts *files, Parts *commands);
