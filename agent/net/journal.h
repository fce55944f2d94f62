/* What a unit has said in this boot. */
#pragma once

/* The last lines that its programs wrote, without a shell's trace; or NULL. The caller frees it. */
char *journal_last_words(const char *unit);
