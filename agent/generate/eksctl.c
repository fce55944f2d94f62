#include "generate/eksctl.h"

char *eksctl_make(Recipe *recipe)
{
    recipe_error(recipe, "pool", "not-supported", "use generate launch-template",
                 "this kind is not written yet");
    return NULL;
}
