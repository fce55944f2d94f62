/* The facts that the machine itself has. */
#pragma once

#include "types/facts.h"

/* Leaves the paths and versions of programs that are absent NULL. */
void survey_machine(Facts *facts, int64_t deadline_ms);
/* Fails if the program is missing or too old, or if the kubelet is a snap. */
int survey_require_containerd(const Facts *facts, Error *err);
int survey_require_kubelet(const Facts *facts, Error *err);
