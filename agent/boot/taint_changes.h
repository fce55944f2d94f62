/* A node may set its own taints only as it registers, so a later change is an administrator's. */
#pragma once

#include "types/config.h"

/*
 * Fails, with the command that makes the change, unless the Node has had it made already. With
 * -EAGAIN the Node could not be asked.
 */
int taint_changes_check(const Config *wanted, const Config *registered, Error *err);
