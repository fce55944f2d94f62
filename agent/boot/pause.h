/* The unit's later tries, and the pause between them, which systemd can make grow only from 254. */
#pragma once

/*
 * For the unit's own process. Waits only in a try that systemd began after a failure, holds no
 * lock, and returns early once another `init` has made the node ready.
 */
void pause_before_try(void);
/* For a run by hand that has failed: a unit that has ended well would never try again. */
void leave_next_try_to_unit(void);
