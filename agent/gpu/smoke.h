/* Runs a small kernel through libcuda. Any call can hang, so only a child process may use this. */
#pragma once

#include "base/error.h"

/* uuid names a GPU or a MIG device. Fails as cuda_open and cuda_error do. */
int smoke_test(const char *uuid, Error *err);
