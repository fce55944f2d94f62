/* The pool for Terraform or OpenTofu, as one file to put beside those that a user has. */
#pragma once

#include "generate/recipe.h"

/* A node group for terraform-aws-modules/eks, or an aws_launch_template. The caller frees it. */
char *terraform_make(Recipe *recipe, bool as_module);
