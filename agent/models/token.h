/* The token for Hugging Face. No error quotes it. */
#pragma once

#include "types/model.h"

/* From the secret that tokenFrom names. The caller frees it. */
int token_from_secret(const char *name, const char *region, int64_t deadline_ms, char **ret,
                      Error *err);
/* From HF_TOKEN; NULL if that is not set. */
int token_from_environment(char **ret, Error *err);
