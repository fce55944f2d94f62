/* Tells CloudFormation and Auto Scaling how an instance's launch has gone. */
#pragma once

#include "types/facts.h"

/* Both fail with -EALREADY if nothing of that name is waiting for the answer. */
int cloudformation_signal(const ReportConfig *report, const Facts *facts, bool success,
                          int64_t deadline_ms, Error *err);
/* The group is looked up if the config names none. */
int lifecycle_action_complete(const ReportConfig *report, const Facts *facts, bool success,
                              int64_t deadline_ms, Error *err);
