#include "generate/terraform.h"

char *terraform_make(Recipe *recipe, bool as_module)
{
    (void)as_module;
    recipe_error(recipe, "pool", "not-supported", "use generate launch-template",
                 "this kind is not written yet");
    return NULL;
}
