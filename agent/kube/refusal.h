/* Why the API server cannot be reached or says no, in terms of what an EKS owner can change. */
#pragma once

#include "base/error.h"

/* Rewords an error from http_error. Both return the error's code. */
int kube_explain_unreachable(Error *err);
int kube_explain_status(const char *cluster, const char *node_name, long status, const char *body,
                        Error *err);
