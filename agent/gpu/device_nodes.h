/* The files in /dev, which loading a module does not make. */
#pragma once

#include "base/error.h"
#include "base/text.h"

int device_nodes_make(size_t gpu_count, Error *err);
/* The two that a MIG device needs beside its GPU's. Appends their paths. */
int device_nodes_make_for_mig(int gpu_minor, int gpu_instance, int compute_instance,
                              StringList *ret, Error *err);
