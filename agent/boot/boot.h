/* Runs the graph of steps: all of it for `init`, part of it for the other commands. */
#pragma once

#include "boot/context.h"

/*
 * Returns the exit status. Logs each failure, and writes the FAILED line to the console. The
 * timeline says "ready" only if the ready step ran.
 */
int boot_run(const BootOptions *options);
