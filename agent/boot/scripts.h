/* Lets cloud-init run the userData's scripts before the unit's boot reads its config. */
#pragma once

/* Returns at once if there are no scripts, or the userData says not to wait. Holds no lock. */
void scripts_wait(void);
/* Called from one of those scripts, ends the wait: the script is about to wait for the boot. */
void scripts_release(void);
