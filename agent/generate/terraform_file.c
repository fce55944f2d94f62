#include "generate/terraform_file.h"

#include <ctype.h>

#include "catalog/gpu_types.h"
#include "format/hcl.h"
#include "generate/launch_template.h"

TerraformFile terraform_file_open(Recipe *recipe)
{
    return (TerraformFile){recipe, .label = xasprintf("gpuboot_%s", recipe->config.pool.name)};
}

void terraform_file_clear(TerraformFile *file)
{
    free(file->label);
    buffer_clear(&file->text);
}

cJSON *terraform_look_up(TerraformFile *file, const char *type, cJSON *arguments,
                         const char *result)
{
    AUTO_FREE char *header = xasprintf("data \"%s\" \"%s\"", type, file->label);
    hcl_add_block(&file->text, header, arguments);
    cJSON_Delete(arguments);
    return hcl_expression("data.%s.%s.%s", type, file->label, result);
}

static cJSON *list_of(const char *text)
{
    return cJSON_CreateStringArray(&text, 1);
}

static void add_filter(cJSON *query, const char *name, const char *value)
{
    cJSON *filter = json_append_object(query, "filter");
    json_set_string(filter, "name", name);
    json_set(filter, "values", list_of(value));
}

static cJSON *find_image(TerraformFile *file)
{
    const PoolConfig *pool = &file->recipe->config.pool;
    AUTO_FREE char *parameter = launch_template_ami_parameter(file->recipe);
    if (pool->ami_kind == AMI_ID)
        return cJSON_CreateString(pool->ami);
    if (launch_template_leaves_ami_to_eks(file->recipe) ||
        (pool->ami_kind == AMI_ALIAS && !parameter))
        return NULL;

    cJSON *query = cJSON_CreateObject();
    if (parameter) {
        json_set_string(query, "name", parameter);
        /* Its "value" is sensitive, which would hide the AMI in a plan. */
        return terraform_look_up(file, "aws_ssm_parameter", query, "insecure_value");
    }
    cJSON_AddTrueToObject(query, "most_recent");
    /* Anybody can publish an AMI of any name. */
    json_set(query, "owners", cJSON_CreateStringArray((const char *[]){"self", "amazon"}, 2));
    add_filter(query, "name", pool->ami);
    add_filter(query, "architecture",
               instance_type_is_arm(pool->instance_types.items[0]) ? "arm64" : "x86_64");
    return terraform_look_up(file, "aws_ami", query, "id");
}

cJSON *terraform_resolve_ami(TerraformFile *file)
{
    cJSON *image_id = find_image(file);
    if (image_id)
        file->recipe->config.pool.ami_kind = AMI_ID;
    return image_id;
}

static char *argument_name(const char *member)
{
    if (text_equal(member, "SecurityGroupIds"))
        return xstrdup("vpc_security_group_ids");
    if (text_equal(member, "Groups"))
        return xstrdup("security_groups");
    Buffer name = {0};
    for (const char *c = member; *c; c++) {
        if (c > member && isupper((unsigned char)*c))
            buffer_add_char(&name, '_');
        buffer_add_char(&name, (char)tolower((unsigned char)*c));
    }
    return buffer_take(&name);
}

static cJSON *map_of(const cJSON *tags)
{
    cJSON *map = cJSON_CreateObject();
    const cJSON *tag = NULL;
    cJSON_ArrayForEach (tag, tags)
        json_set_string(map, json_string(tag, "Key"), json_string(tag, "Value"));
    return map;
}

/* The provider takes only a key's ARN, where EC2 takes its id or alias too. */
static cJSON *key_arn(TerraformFile *file, const char *key)
{
    if (text_after(key, "arn:"))
        return cJSON_CreateString(key);
    cJSON *query = cJSON_CreateObject();
    json_set_string(query, "key_id", key);
    return terraform_look_up(file, "aws_kms_key", query, "arn");
}

static cJSON *argument_value(TerraformFile *file, const cJSON *member)
{
    if (text_equal(member->string, "Tags"))
        return map_of(member);
    if (text_equal(member->string, "KmsKeyId"))
        return key_arn(file, member->valuestring);
    if (!cJSON_IsObject(member) && !cJSON_IsObject(member->child))
        return cJSON_Duplicate(member, true);

    cJSON *blocks = cJSON_CreateArray();
    if (cJSON_IsObject(member))
        cJSON_AddItemToArray(blocks, terraform_arguments(file, member));
    for (const cJSON *each = cJSON_IsArray(member) ? member->child : NULL; each; each = each->next)
        cJSON_AddItemToArray(blocks, terraform_arguments(file, each));
    return blocks;
}

cJSON *terraform_arguments(TerraformFile *file, const cJSON *data)
{
    cJSON *arguments = cJSON_CreateObject();
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, data) {
        AUTO_FREE char *name = argument_name(member->string);
        json_set(arguments, name, argument_value(file, member));
    }
    return arguments;
}

void terraform_warn_of_unused(const Recipe *recipe, const char *fields, const char *reason,
                              const char *fix)
{
    AUTO_LIST StringList names = {0};
    list_split(&names, fields, " ");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("pool.%s", names.items[i]);
        if (json_member(json_at(recipe->config.document, "spec.pool"), names.items[i]))
            recipe_warning(recipe, path, "left-out", fix, "%s is left out, since %s", path, reason);
    }
}
