#include "generate/terraform.h"

#include "base/codec.h"
#include "format/hcl.h"
#include "generate/launch_template.h"
#include "generate/terraform_module.h"

static void warn_of_the_group(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *reason = "it belongs to the group that uses the template";
    const char *fix = pool->managed ? "set it in your aws_eks_node_group"
                                    : "set it in your aws_autoscaling_group";
    terraform_warn_of_unused(recipe, "minSize maxSize subnets warmPool", reason, fix);
    if (pool->managed)
        terraform_warn_of_unused(recipe, "role", reason, fix);
    else
        terraform_warn_of_unused(recipe, "role", "a template names only an instance profile",
                                 "put the role in the one that pool.instanceProfile names");
    if (pool->capacity_type != CAPACITY_BLOCK && (pool->managed || pool->instance_types.count > 1))
        terraform_warn_of_unused(recipe,
                                 pool->capacity_type == CAPACITY_SPOT ? "instanceTypes capacityType"
                                                                      : "instanceTypes",
                                 reason, fix);
    if (launch_template_hook(recipe))
        recipe_warning(recipe, "report.lifecycleHook.name", "further-calls",
                       "give your aws_autoscaling_group an initial_lifecycle_hook of that name",
                       "the nodes complete the lifecycle hook %s, which belongs to their group",
                       launch_template_hook(recipe));
}

/* As text where it can be, so that a diff can be read. */
static cJSON *user_data_of(TerraformFile *file, const char *encoded)
{
    AUTO_BUFFER Buffer text = {0};
    /* Terraform normalizes Unicode, which would change the bytes. */
    if (!base64_decode(encoded, strlen(encoded), &text) || !text_is_ascii(buffer_text(&text)))
        return cJSON_CreateString(encoded);
    AUTO_JSON cJSON *locals = cJSON_CreateObject();
    AUTO_FREE char *name = xasprintf("%s_user_data", file->label);
    json_set_string(locals, name, buffer_text(&text));
    hcl_add_block(&file->text, "locals", locals);
    return hcl_expression("base64encode(local.%s)", name);
}

static void add_launch_template(TerraformFile *file)
{
    Recipe *recipe = file->recipe;
    buffer_add(&file->text,
               "# Written by `gpuboot generate terraform --format launch-template`.\n");
    cJSON *image_id = terraform_resolve_ami(file);
    launch_template_settle(recipe);
    warn_of_the_group(recipe);
    /* The request's own warning of a warm pool is for the AWS CLI. */
    recipe->config.pool.warm_size = 0;
    AUTO_JSON cJSON *request = launch_template_request(recipe);
    cJSON *data = json_member(request, "LaunchTemplateData");

    AUTO_JSON cJSON *ordered = cJSON_CreateObject();
    json_set_string(ordered, "Name", json_string(request, "LaunchTemplateName"));
    if (image_id) {
        cJSON_DeleteItemFromObjectCaseSensitive(data, "ImageId");
        json_set(ordered, "ImageId", image_id);
    }
    json_set(ordered, "UserData", user_data_of(file, json_string(data, "UserData")));
    cJSON_DeleteItemFromObjectCaseSensitive(data, "UserData");
    cJSON_AddTrueToObject(ordered, "UpdateDefaultVersion");
    json_merge(ordered, data);

    AUTO_JSON cJSON *arguments = terraform_arguments(file, ordered);
    AUTO_FREE char *header = xasprintf("resource \"aws_launch_template\" \"%s\"", file->label);
    hcl_add_block(&file->text, header, arguments);
}

char *terraform_make(Recipe *recipe, bool as_module)
{
    AUTO_TERRAFORM_FILE TerraformFile file = terraform_file_open(recipe);
    if (as_module)
        terraform_module_add(&file);
    else
        add_launch_template(&file);
    terraform_warn_of_unused(recipe, "cpuLimit expireAfter consolidation consolidateAfter",
                             "only Karpenter has it", "remove it");
    return buffer_take(&file.text);
}
