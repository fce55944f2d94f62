/* The config can change under a node that has joined, but not all of it can be applied there. */
#pragma once

#include "boot/context.h"

/*
 * Says of each field that has changed whether it is applied, and puts the value in force back into
 * the boot's config where it is not. The steps then apply what is left.
 */
int changes_reconcile(Boot *boot, Error *err);
/*
 * Takes a run's exit status and returns the one to exit with. A refusal fails only an `init` that
 * someone has run: it is no reason for the unit to try again, or for an autoscaler to hear of. Sets
 * *ret_again if a change had to wait for the kubelet, so that a run with second_look is due.
 */
int changes_conclude(Boot *boot, int status, bool *ret_again);
