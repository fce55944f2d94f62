/* Whether this node can take a change of each kind that config/fields.h names. */
#pragma once

#include "boot/context.h"
#include "config/fields.h"
#include "state/in_force.h"

/*
 * Compares the boot's config with the one in force. A refusal has the cause and the fix; with
 * -EAGAIN it holds only until the kubelet is up. A yes to LIVE_IDLE_GPUS withdraws the GPUs.
 */
int change_rules_judge(LiveChange live, const Boot *boot, const InForce *in_force, Error *err);
