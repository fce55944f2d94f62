#include "generate/cloud_formation.h"

#include <ctype.h>

#include "base/codec.h"
#include "base/file.h"
#include "base/spelling.h"
#include "generate/group.h"
#include "generate/launch_template.h"

#define OWN_NAMES "ImageId SecurityGroups Subnets NodeRole InstanceProfile LaunchTemplate WarmPool"

static cJSON *call(const char *function, const char *argument)
{
    cJSON *object = cJSON_CreateObject();
    json_set_string(object, function, argument);
    return object;
}

/* Gives a reference to the new parameter. fallback may be NULL. */
static cJSON *add_parameter(cJSON *stack, const char *name, const char *type, const char *help,
                            const char *fallback)
{
    cJSON *parameter = json_ensure_object(json_member(stack, "Parameters"), name);
    json_set_string(parameter, "Type", type);
    json_set_string(parameter, "Description", help);
    json_set_string(parameter, "Default", fallback);
    return call("Ref", name);
}

/* Takes over properties. */
static cJSON *add_resource(cJSON *stack, const char *name, const char *type, cJSON *properties)
{
    cJSON *resource = json_ensure_object(json_member(stack, "Resources"), name);
    json_set_string(resource, "Type", type);
    json_set(resource, "Properties", properties);
    return resource;
}

static cJSON *image_id(const Recipe *recipe, cJSON *stack)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_FREE char *path = launch_template_ami_parameter(recipe);
    if (pool->ami_kind == AMI_ALIAS || pool->ami_kind == AMI_SSM_PARAMETER)
        return add_parameter(stack, "ImageId", "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>",
                             "The SSM parameter with the AMI for the cluster's version", path);
    return add_parameter(stack, "ImageId", "AWS::EC2::Image::Id",
                         pool->take_over_url ? "An EKS AMI" : "An AMI that has gpuboot",
                         pool->ami_kind == AMI_ID ? pool->ami : NULL);
}

static cJSON *role_name(const PoolConfig *pool, cJSON *stack)
{
    return pool->role ? cJSON_CreateString(path_name(pool->role))
                      : add_parameter(stack, "NodeRole", "String", "The node role's name", NULL);
}

static cJSON *role_arn(const PoolConfig *pool, cJSON *stack)
{
    if (!pool->role)
        return add_parameter(stack, "NodeRole", "String", "The node role's ARN", NULL);
    if (text_after(pool->role, "arn:"))
        return cJSON_CreateString(pool->role);
    AUTO_FREE char *arn =
        xasprintf("arn:${AWS::Partition}:iam::${AWS::AccountId}:role/%s", pool->role);
    return call("Fn::Sub", arn);
}

static cJSON *subnets(const PoolConfig *pool, cJSON *stack)
{
    return pool->subnets.count > 0 ? json_from_list(&pool->subnets)
                                   : add_parameter(stack, "Subnets", "List<AWS::EC2::Subnet::Id>",
                                                   "Where the nodes run", NULL);
}

/* CloudFormation would fill in the one, and turn the other into question marks. */
static bool stays_as_it_is(const char *text)
{
    return !strstr(text, "{{resolve:") && text_is_ascii(text);
}

static void check_text(const Recipe *recipe, const char *path, const char *text)
{
    if (text && !stays_as_it_is(text))
        recipe_warning(recipe, path, "not-supported",
                       "write it in ASCII and without '{{resolve:', or use --format json",
                       "CloudFormation would change '%.200s' in %s", text, path);
}

static void check_texts(const Recipe *recipe)
{
    const cJSON *tag = NULL;
    cJSON_ArrayForEach (tag, recipe->config.pool.tags) {
        AUTO_FREE char *path = xasprintf("pool.tags.%s", tag->string);
        check_text(recipe, path, tag->string);
        check_text(recipe, path, tag->valuestring);
    }
    check_text(recipe, "pool.placementGroup", recipe->config.pool.placement_group);
}

static cJSON *encoded_user_data(const char *text)
{
    if (stays_as_it_is(text))
        return call("Fn::Base64", text);
    AUTO_FREE char *encoded = base64_encode(text, strlen(text));
    return cJSON_CreateString(encoded);
}

static void add_launch_template(const Recipe *recipe, cJSON *stack)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *data = launch_template_data(recipe);
    cJSON *user_data = encoded_user_data(json_string(data, "UserData"));
    cJSON_DeleteItemFromObjectCaseSensitive(data, "UserData");
    if (!launch_template_leaves_ami_to_eks(recipe))
        json_set(data, "ImageId", image_id(recipe, stack));
    if (launch_template_lacks_security_groups(recipe)) {
        AUTO_JSON cJSON *groups =
            add_parameter(stack, "SecurityGroups", "List<AWS::EC2::SecurityGroup::Id>",
                          "The cluster's security group, and any others", NULL);
        launch_template_set_security_groups(data, groups);
    }
    if (!pool->managed && !pool->instance_profile) {
        cJSON *profile = cJSON_CreateObject();
        cJSON_AddItemToArray(cJSON_AddArrayToObject(profile, "Roles"), role_name(pool, stack));
        (void)add_resource(stack, "InstanceProfile", "AWS::IAM::InstanceProfile", profile);
        json_set(json_ensure_object(data, "IamInstanceProfile"), "Name",
                 call("Ref", "InstanceProfile"));
    }
    json_set(data, "UserData", user_data);

    cJSON *properties = cJSON_CreateObject();
    json_set(properties, "LaunchTemplateData", data);
    (void)add_resource(stack, "LaunchTemplate", "AWS::EC2::LaunchTemplate", properties);
}

static cJSON *template_reference(const char *id_key)
{
    cJSON *reference = cJSON_CreateObject();
    AUTO_LIST StringList attribute = {0};
    list_split(&attribute, "LaunchTemplate LatestVersionNumber", " ");
    json_set(reference, id_key, call("Ref", "LaunchTemplate"));
    json_set(json_ensure_object(reference, "Version"), "Fn::GetAtt", json_from_list(&attribute));
    return reference;
}

/* The nodes signal the resource that the document names, so the group takes that name. */
static const char *group_name(const Recipe *recipe)
{
    const char *name = recipe->config.report.resource;
    if (!name)
        return "Nodes";
    bool usable = !spelling_is_listed(OWN_NAMES, name);
    for (const char *c = name; *c; c++)
        usable &= isalnum((unsigned char)*c) != 0;
    if (!usable)
        recipe_error(recipe, "report.cloudFormation.resource", "invalid-value",
                     "write Nodes, or another name of letters and digits",
                     "the stack's group cannot have the logical id '%.200s'", name);
    return usable ? name : "Nodes";
}

static void add_auto_scaling_group(const Recipe *recipe, cJSON *stack)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *name = group_name(recipe);
    cJSON *group = group_auto_scaling(recipe, template_reference("LaunchTemplateId"));
    json_set_printf(group, "MinSize", "%lld", (long long)pool->min_size);
    json_set_printf(group, "MaxSize", "%lld", (long long)pool->max_size);
    json_set(group, "VPCZoneIdentifier", subnets(pool, stack));
    cJSON *resource = add_resource(stack, name, "AWS::AutoScaling::AutoScalingGroup", group);
    if (recipe->config.report.resource) {
        cJSON *signals = json_ensure_object(resource, "CreationPolicy.ResourceSignal");
        json_set_int(signals, "Count", pool->min_size);
        json_set_string(signals, "Timeout", "PT1H");
    }
    if (pool->warm_size) {
        cJSON *warm = group_warm_pool(recipe);
        json_set(warm, "AutoScalingGroupName", call("Ref", name));
        (void)add_resource(stack, "WarmPool", "AWS::AutoScaling::WarmPool", warm);
    }
}

static void add_managed_group(const Recipe *recipe, cJSON *stack)
{
    cJSON *group = group_managed(recipe, template_reference("Id"));
    json_set(group, "NodeRole", role_arn(&recipe->config.pool, stack));
    json_set(group, "Subnets", subnets(&recipe->config.pool, stack));
    (void)add_resource(stack, "Nodes", "AWS::EKS::Nodegroup", group);
}

cJSON *cloud_formation_make(const Recipe *recipe)
{
    cJSON *stack = cJSON_CreateObject();
    json_set_string(stack, "AWSTemplateFormatVersion", "2010-09-09");
    json_set_printf(stack, "Description", "The pool %s of the EKS cluster %s, booted by gpuboot",
                    recipe->config.pool.name, recipe->config.cluster.name);
    cJSON *parameters = json_ensure_object(stack, "Parameters");
    (void)json_ensure_object(stack, "Resources");
    check_texts(recipe);
    add_launch_template(recipe, stack);
    if (recipe->config.pool.managed)
        add_managed_group(recipe, stack);
    else
        add_auto_scaling_group(recipe, stack);
    if (!parameters->child)
        cJSON_DeleteItemFromObjectCaseSensitive(stack, "Parameters");
    return stack;
}
