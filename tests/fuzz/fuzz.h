/* What every libFuzzer target shares. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "base/text.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it holds in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())
