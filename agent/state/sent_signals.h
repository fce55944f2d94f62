/* The signals to Auto Scaling and CloudFormation that this boot is done with. */
#pragma once

#include "base/error.h"

/* name tells one signal from every other: its receiver, its occasion and its result. */
bool sent_signals_contain(const char *name);
/* Call it under the lock of `init`. */
int sent_signals_add(const char *name, Error *err);
