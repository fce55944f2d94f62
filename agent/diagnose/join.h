/* Why a node has not joined, or is not Ready. */
#pragma once

#include "types/diagnostics.h"
#include "types/facts.h"

/* Adds an error for each cause, the most basic first. The facts must name cluster and node. */
void join_diagnose(const Config *config, const Facts *facts, Diagnostics *diagnostics);
/* Whether a cause with this code can pass without anyone changing anything. */
bool join_cause_may_pass(const char *code);
/* Works before there is a plan. */
void join_check_disks(Diagnostics *diagnostics);
