/* The userData as the two fields from which eksctl builds one for Amazon Linux 2023. */
#pragma once

#include "generate/recipe.h"

/* Sets preBootstrapCommands and overrideBootstrapCommand, after the group's labels and taints. */
void eksctl_commands_set(const Recipe *recipe, cJSON *group);
