/* Dotted versions, kept as text: NVIDIA's have leading zeros and two or three parts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Compares by numeric parts. A leading "v" and any suffix are ignored; a missing part is 0. */
int version_compare(const char *a, const char *b);
bool version_at_least(const char *version, const char *minimum);
/* The numeric part at index, or 0. */
long version_part(const char *version, int index);

/* A request is a prefix by dotted parts ("580", "1.19") or a bound (">=535"). */
bool version_request_is_valid(const char *request);
/* A NULL or empty request takes any version. */
bool version_satisfies(const char *version, const char *request);
/* The first number with a dot in it, as in "v1.34.3" or "x86_64-580.95.05.run"; or NULL. */
char *version_find(const char *text);
/* The one in what `program --version` prints, or NULL. The caller frees it. */
char *version_of_program(const char *program, int64_t deadline_ms);
