/* The pool for eksctl. */
#pragma once

#include "generate/recipe.h"

/* The caller frees the result. */
char *eksctl_make(Recipe *recipe);
