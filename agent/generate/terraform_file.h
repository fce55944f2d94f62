/* What both Terraform formats share: the file so far, its data sources, the provider's names. */
#pragma once

#include "generate/recipe.h"

typedef struct TerraformFile {
    Recipe *recipe;
    char *label; /* of each thing in the file, so that a folder can hold one for each pool */
    Buffer text;
} TerraformFile;

TerraformFile terraform_file_open(Recipe *recipe);
void terraform_file_clear(TerraformFile *file);
#define AUTO_TERRAFORM_FILE AUTO(terraform_file_clear)

/* Adds a data source, taking over arguments, and gives the expression for one of its results. */
cJSON *terraform_look_up(TerraformFile *file, const char *type, cJSON *arguments,
                         const char *result);
/*
 * The AMI's id or the expression for it, after which the pool counts as having named an id. NULL if
 * EKS picks the AMI, or if it cannot be found without the cluster's version.
 */
cJSON *terraform_resolve_ami(TerraformFile *file);
/* Turns LaunchTemplateData into aws_launch_template's arguments, with a list for each block. */
cJSON *terraform_arguments(TerraformFile *file, const cJSON *data);
/* Warns of each of these fields of the pool that was given. */
void terraform_warn_of_unused(const Recipe *recipe, const char *fields, const char *reason,
                              const char *fix);
