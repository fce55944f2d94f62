#include "generate/terraform_module.h"

#include "catalog/gpu_types.h"
#include "format/hcl.h"
#include "generate/group.h"
#include "generate/launch_template.h"
#include "generate/node_shape.h"
#include "generate/user_data.h"

#define MODULE_DELIMITER "--MIMEBOUNDARY"
/* The module sorts the parts by their index as text, in which 10 comes before 2. */
#define MODULE_PART_LIMIT 10
/* The module ends a name with '-', and the provider with 26 digits. */
#define NAME_SUFFIX_LENGTH 27
#define GROUP_NAME_LIMIT (63 - NAME_SUFFIX_LENGTH)
#define ROLE_NAME_LIMIT (64 - NAME_SUFFIX_LENGTH)
#define TEMPLATE_NAME_LIMIT (125 - NAME_SUFFIX_LENGTH)
#define MODULE_ROLE_SUFFIX "-eks-node-group"

static void copy(cJSON *entry, const char *name, const cJSON *value)
{
    if (value)
        json_set(entry, name, cJSON_Duplicate(value, true));
}

static void set_names(const Recipe *recipe, cJSON *entry)
{
    const char *name = recipe->config.pool.name;
    AUTO_FREE char *template_name = launch_template_name(recipe);
    if (strlen(name) > GROUP_NAME_LIMIT)
        recipe_error(recipe, "pool.name", "limit", "shorten it",
                     "the module adds to a node group's name, which leaves room for %d characters",
                     GROUP_NAME_LIMIT);
    json_set_string(entry, "name", name);
    json_set_printf(entry, "launch_template_name", "%.*s", TEMPLATE_NAME_LIMIT, template_name);
}

/* Takes over image_id. */
static void set_ami(const Recipe *recipe, cJSON *image_id, cJSON *entry)
{
    const char *type = recipe->config.pool.instance_types.items[0];
    /* With an AMI of one's own, this only picks the module's kind of userData. */
    json_set_printf(entry, "ami_type", "AL2023_%s_%s",
                    instance_type_is_arm(type) ? "ARM_64" : "x86_64",
                    gpu_type_looks_nvidia(type) ? "NVIDIA" : "STANDARD");
    if (image_id) {
        json_set(entry, "ami_id", image_id);
        cJSON_AddFalseToObject(entry, "use_latest_ami_release_version");
        /* EKS adds nothing then, so the module is to add the cluster's details. */
        cJSON_AddTrueToObject(entry, "enable_bootstrap_user_data");
    } else if (!launch_template_leaves_ami_to_eks(recipe)) {
        recipe_error(recipe, "pool.ami", "missing-field",
                     "give the cluster's version with --kubelet-version, or give the AMI's id",
                     "%s names an AMI for each version of Kubernetes", recipe->config.pool.ami);
    }
}

static void set_group(const Recipe *recipe, cJSON *entry)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_JSON cJSON *group = group_managed(recipe, cJSON_CreateObject());
    json_set(entry, "instance_types", json_from_list(&pool->instance_types));
    copy(entry, "capacity_type", json_member(group, "CapacityType"));
    copy(entry, "min_size", json_at(group, "ScalingConfig.MinSize"));
    copy(entry, "max_size", json_at(group, "ScalingConfig.MaxSize"));
    copy(entry, "desired_size", json_at(group, "ScalingConfig.DesiredSize"));
    if (pool->subnets.count > 0)
        json_set(entry, "subnet_ids", json_from_list(&pool->subnets));
    if (pool->security_groups.count > 0)
        json_set(entry, "vpc_security_group_ids", json_from_list(&pool->security_groups));
    copy(entry, "labels", json_member(group, "Labels"));

    const cJSON *taints = json_member(group, "Taints"), *each = NULL;
    cJSON_ArrayForEach (each, taints) {
        cJSON *taint = cJSON_CreateObject();
        AUTO_FREE char *id =
            xasprintf("%s:%s", json_string(each, "Key"), json_string(each, "Effect"));
        copy(taint, "key", json_member(each, "Key"));
        copy(taint, "value", json_member(each, "Value"));
        copy(taint, "effect", json_member(each, "Effect"));
        json_set(json_ensure_object(entry, "taints"), id, taint);
    }
    copy(entry, "tags", json_member(group, "Tags"));
    /* The module gives `tags` to the IAM role too, which takes fewer characters than EC2 does. */
    copy(entry, "launch_template_tags", pool->tags);
}

static void allow_the_tarball(TerraformFile *file, const char *object, cJSON *entry)
{
    AUTO_JSON cJSON *partition =
        terraform_look_up(file, "aws_partition", cJSON_CreateObject(), "partition");
    AUTO_FREE char *quoted = hcl_quote(object);
    cJSON *statement = json_append_object(entry, "iam_role_policy_statements");
    cJSON_AddItemToArray(cJSON_AddArrayToObject(statement, "actions"),
                         cJSON_CreateString("s3:GetObject"));
    cJSON_AddItemToArray(cJSON_AddArrayToObject(statement, "resources"),
                         hcl_expression("\"arn:${%s}:s3:::%s", partition->valuestring, quoted + 1));
}

static void set_role(TerraformFile *file, cJSON *entry)
{
    const PoolConfig *pool = &file->recipe->config.pool;
    if (!pool->role) {
        const char *object = pool->take_over_url ? text_after(pool->take_over_url, "s3://") : NULL;
        if (strlen(pool->name) + strlen(MODULE_ROLE_SUFFIX) > ROLE_NAME_LIMIT)
            json_set_string(entry, "iam_role_name", pool->name);
        if (object)
            allow_the_tarball(file, object, entry);
        shape_check_new_role(file->recipe, "the module");
        return;
    }
    cJSON_AddFalseToObject(entry, "create_iam_role");
    if (text_after(pool->role, "arn:")) {
        json_set_string(entry, "iam_role_arn", pool->role);
        return;
    }
    cJSON *query = cJSON_CreateObject();
    json_set_string(query, "name", pool->role);
    json_set(entry, "iam_role_arn", terraform_look_up(file, "aws_iam_role", query, "arn"));
}

/* The module takes an object where the resource has a block that it holds once. */
static cJSON *object_of(const cJSON *block)
{
    cJSON *object = cJSON_CreateObject();
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, block) {
        json_set(object, member->string,
                 cJSON_IsObject(member->child) ? object_of(member->child)
                                               : cJSON_Duplicate(member, true));
    }
    return object;
}

/* enable_efa_support would put its own interfaces and placement group in place of the pool's. */
static void set_interfaces(const cJSON *interfaces, cJSON *entry)
{
    static const char *const directions[] = {"security_group_ingress_rules.efa",
                                             "security_group_egress_rules.efa"};
    copy(entry, "network_interfaces", interfaces);
    cJSON *copies = json_member(entry, "network_interfaces"), *interface = NULL;
    /* The module gives each of them the node group's. */
    cJSON_ArrayForEach (interface, copies)
        cJSON_DeleteItemFromObjectCaseSensitive(interface, "security_groups");
    for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
        cJSON *rule = json_ensure_object(entry, directions[i]);
        json_set_string(rule, "description", "EFA between the nodes");
        json_set_string(rule, "ip_protocol", "-1");
        cJSON_AddTrueToObject(rule, "self");
    }
}

static void set_template(TerraformFile *file, cJSON *entry)
{
    static const char *const same_name[] = {"capacity_reservation_specification",
                                            "instance_market_options", "placement",
                                            "metadata_options"};
    /* The userData is judged with the parts, since the module adds one and a template does not. */
    Recipe without_scripts = *file->recipe;
    without_scripts.config.pool.take_over_url = NULL;
    without_scripts.cloud_init_parts = (Parts){0};
    AUTO_JSON cJSON *data = launch_template_data(&without_scripts);
    AUTO_JSON cJSON *arguments = terraform_arguments(file, data);
    json_set(json_ensure_object(entry, "block_device_mappings"), "root",
             object_of(json_member(arguments, "block_device_mappings")->child));
    for (size_t i = 0; i < ARRAY_SIZE(same_name); i++) {
        const cJSON *blocks = json_member(arguments, same_name[i]);
        if (blocks)
            json_set(entry, same_name[i], object_of(blocks->child));
    }
    if (json_member(arguments, "network_interfaces"))
        set_interfaces(json_member(arguments, "network_interfaces"), entry);
}

static void set_parts(const Recipe *recipe, cJSON *entry)
{
    AUTO_PARTS Parts parts = {0};
    user_data_parts(recipe, MERGED_BY_NODE_GROUP, &parts);
    if (parts.count > MODULE_PART_LIMIT)
        diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "limit", (Origin){0},
                        "join some of the scripts, or use --format launch-template",
                        "the userData has %zu parts, and the module keeps the order of only %d",
                        parts.count, MODULE_PART_LIMIT);
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        if (text_after(part->text, MODULE_DELIMITER) || strstr(part->text, "\n" MODULE_DELIMITER))
            diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "mime", part->origin,
                            "change that line, or use --format launch-template",
                            "the module would end this part at its line that starts with %s",
                            MODULE_DELIMITER);
        cJSON *item = json_append_object(entry, "cloudinit_pre_nodeadm");
        json_set_string(item, "content_type", part->type);
        /* One line end at its close, as a node gets it from the other formats. */
        int length = (int)strlen(part->text) - text_ends_with(part->text, "\n") -
                     text_ends_with(part->text, "\n\n");
        json_set_printf(item, "content", "%.*s\n", length, part->text);
    }
}

static void settle(Recipe *recipe)
{
    const Config *config = &recipe->config;
    const PoolConfig *pool = &config->pool;
    const char *fix = "remove it, or use --format launch-template";
    launch_template_settle_pool(recipe);
    if (pool->warm_size)
        recipe_error(recipe, "pool.warmPool", "not-supported", fix,
                     "the module has no input for a warm pool");
    if (config->report.hook_name)
        recipe_error(recipe, "report.lifecycleHook.name", "conflict", fix,
                     "the module's node group can have no lifecycle hook of yours");
    if (config->report.resource)
        recipe_warning(recipe, "report.cloudFormation.resource", "no-effect",
                       "remove it, unless a stack waits for these signals",
                       "Terraform waits for no signal from the nodes");
    if (!json_bool(config->document, "spec.pool.managed", true))
        recipe_warning(recipe, "pool.managed", "no-effect", fix,
                       "pool.managed is false, but the module's node group is a managed one");
    if ((pool->capacity_reservation || pool->placement_group || pool->efa) &&
        pool->subnets.count == 0)
        recipe_warning(recipe, "pool.subnets", "missing-field",
                       "name one with pool.subnets or --subnet, or merge subnet_ids into the entry",
                       "the nodes must share one Availability Zone, and the module would spread "
                       "them over all of its subnets");
}

void terraform_module_add(TerraformFile *file)
{
    Recipe *recipe = file->recipe;
    recipe->config.pool.managed = true;
    buffer_printf(&file->text,
                  "# Written by `gpuboot generate terraform`, for terraform-aws-modules/eks 21.\n"
                  "# Add this line to the module's eks_managed_node_groups:\n"
                  "#   \"%s\" = local.%s\n",
                  recipe->config.pool.name, file->label);
    cJSON *image_id = terraform_resolve_ami(file);
    settle(recipe);

    AUTO_JSON cJSON *locals = cJSON_CreateObject();
    cJSON *entry = json_ensure_object(locals, file->label);
    set_names(recipe, entry);
    set_ami(recipe, image_id, entry);
    set_role(file, entry);
    set_group(recipe, entry);
    set_template(file, entry);
    set_parts(recipe, entry);
    hcl_add_block(&file->text, "locals", locals);
}
