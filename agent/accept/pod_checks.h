/* What an acceptance run checks from inside pods. Each says in ret what it has seen, or fails. */
#pragma once

#include "accept/trial.h"

int check_cuda(Trial *trial, Buffer *ret, Error *err);
/* After the CUDA pod has ended, since it takes every GPU. */
int check_sharing(Trial *trial, Buffer *ret, Error *err);
int check_pid_limit(Trial *trial, Buffer *ret, Error *err);
