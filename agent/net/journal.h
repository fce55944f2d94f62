/* What a unit has said in this boot. */
#pragma once

/* The last lines that its programs wrote, without a shell's trace; or NULL. The caller frees it. */
char *journal_last_words(const char *unit);
/* Gives the part of a line that is wanted, or NULL. */
typedef const char *JournalPicker(const char *line);
/* What pick takes from the latest of a program's lines that it takes from; or NULL. Free it. */
char *journal_find_latest(const char *program, JournalPicker *pick);
