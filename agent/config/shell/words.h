/* Where a shell word, and each quoted piece of it, ends. NULL means that it never does. */
#pragma once

#include "base/text.h"

/* Skips one character, or the whole quotation, escape or substitution that starts there. */
const char *script_skip_piece(const char *text, bool in_quotes, int depth);
/* Skips from an opening parenthesis to just past its partner. */
const char *script_skip_parentheses(const char *text, int depth);
const char *script_skip_word(const char *text, int depth);
/* Skips blanks, continuations and a comment, but no end of line. */
const char *script_skip_blanks(const char *text);
/* The length of the variable name that text starts with. */
size_t script_name_length(const char *text);
