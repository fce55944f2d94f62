/* Lets cloud-init run the userData's scripts before the unit's boot reads its config. */
#pragma once

#include "base/error.h"

/*
 * Returns at once if there are no scripts, or the userData says not to wait. Holds no lock. Fails
 * if the userData cannot be read, since a boot must not run ahead of scripts that it may have.
 */
int scripts_wait(Error *err);
/* Called from one of those scripts, ends the wait: the script is about to wait for the boot. */
void scripts_release(void);
