#include "generate/eksctl_tags.h"

#include <ctype.h>

#include "generate/autoscaler_tags.h"

/* Of AWS's 50, eksctl takes six for the stack and two more for an Auto Scaling group. */
#define TAG_LIMIT 42

/* EC2 takes any character, but EKS and IAM do not. */
static bool is_plain(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < 0x80 && !isalnum(*c) && !strchr(" _.:/=+-@", *c))
            return false;
    }
    return true;
}

static void add_own_tag(const Recipe *recipe, const cJSON *tag, cJSON *group)
{
    AUTO_FREE char *path = xasprintf("pool.tags.%s", tag->string);
    if (!*tag->valuestring)
        recipe_error(recipe, path, "not-supported", "give it a value",
                     "the tag %s is empty, which CloudFormation refuses on eksctl's stack",
                     tag->string);
    else if (text_after(tag->string, "alpha.eksctl.io/") || text_after(tag->string, "eksctl."))
        recipe_error(recipe, path, "conflict", "remove it", "the tag %s is eksctl's own",
                     tag->string);
    else if (text_equal(tag->string, "Name"))
        json_set_string(group, "instanceName", tag->valuestring);
    else
        json_set_string(json_ensure_object(group, "tags"), tag->string, tag->valuestring);

    if (!text_equal(tag->string, "Name") && (!is_plain(tag->string) || !is_plain(tag->valuestring)))
        recipe_warning(recipe, path, "not-supported",
                       "keep to letters, digits, blanks and _ . : / = + - @",
                       "eksctl also puts the tag %s on IAM roles and managed node groups, which "
                       "refuse one of its characters",
                       tag->string);
}

void eksctl_tags_set(const Recipe *recipe, cJSON *group)
{
    const cJSON *tag = NULL;
    cJSON_ArrayForEach (tag, recipe->config.pool.tags)
        add_own_tag(recipe, tag, group);

    cJSON *tags = json_ensure_object(group, "tags");
    AUTO_JSON cJSON *for_the_autoscaler = autoscaler_tags(recipe);
    cJSON_ArrayForEach (tag, for_the_autoscaler) {
        if (json_member(recipe->config.pool.tags, tag->string))
            continue;
        const char *obstacle = !*tag->valuestring ? "a stack's tag cannot be empty"
                               : cJSON_GetArraySize(tags) >= TAG_LIMIT
                                   ? "eksctl leaves room for 42 tags"
                                   : NULL;
        if (obstacle)
            recipe_warning(recipe, "pool.tags", "left-out",
                           "if pods depend on it, keep a node running with pool.minSize",
                           "the cluster autoscaler does not get the tag %s, since %s", tag->string,
                           obstacle);
        else
            json_set_string(tags, tag->string, tag->valuestring);
    }
}
