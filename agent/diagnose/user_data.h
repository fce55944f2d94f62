/* The userData's scripts that have failed, which cloud-init only writes into a file. */
#pragma once

#include "types/diagnostics.h"

/* Adds a warning for each, once cloud-init has ended. */
void user_data_add_failures(Diagnostics *ret);
