/* The start of a command that gpuboot itself runs on a node. */
#pragma once

#include "state/plan.h"

/* Reads this boot's plan and takes its proxy and variables. A failure is logged. */
bool child_take_plan(Config *ret_config, Facts *ret_facts);
