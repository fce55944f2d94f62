/* Learns the facts that the machine itself holds, without running a large program. */
#pragma once

#include "model/facts.h"

/* Fails if the kubelet or containerd is missing or too old. */
int survey_machine(Facts *facts, int64_t deadline_ms, Error *err);
