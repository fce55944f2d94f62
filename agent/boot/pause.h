/* The pause between the unit's tries, which systemd can make grow only from version 254. */
#pragma once

/*
 * For the unit's own process. Waits only in a try that systemd began after a failure, holds no
 * lock, and returns early once another `init` has made the node ready.
 */
void pause_before_try(void);
