/* Writes Terraform's language, laid out as `terraform fmt` would leave it. */
#pragma once

#include "format/json.h"

/* A value that is written as it stands. Any text of a user's in it must come from hcl_quote. */
cJSON *hcl_expression(const char *format, ...) PRINTF_LIKE(1, 2);
/* A string literal in ASCII, with nothing left to interpolate. The caller frees it. */
char *hcl_quote(const char *text);

/*
 * Appends `header { body }`, after an empty line if out holds something. A member of body that is
 * an array of objects becomes that many nested blocks, and any other an attribute.
 */
void hcl_add_block(Buffer *out, const char *header, const cJSON *body);
