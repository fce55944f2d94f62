/* Keeps a process small that works in bursts and is idle for days. */
#pragma once

/* Call it before any thread starts. Left alone, the C library would keep a burst's memory. */
void footprint_prepare(void);
/* Gives back the heap's free pages, and lets go of code pages, which come back when they are used.
 */
void footprint_shrink(void);
