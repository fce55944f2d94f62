/* What a pool for training adds to a launch template: a reservation, EFAs and a placement group. */
#pragma once

#include "generate/recipe.h"

/* Reports what a group could not launch. */
void launch_template_training_check(const Recipe *recipe);
/* Adds them to LaunchTemplateData. */
void launch_template_training_set(const Recipe *recipe, cJSON *data);
