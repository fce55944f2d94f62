/* An entry of eks_managed_node_groups in terraform-aws-modules/eks, version 21. */
#pragma once

#include "generate/terraform_file.h"

/* Adds it as a local value, and reports what the module cannot express. */
void terraform_module_add(TerraformFile *file);
