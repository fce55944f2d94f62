/* The pool for terraform. */
#pragma once

#include "generate/recipe.h"

/* The caller frees the result. */
char *terraform_make(Recipe *recipe, bool as_module);
