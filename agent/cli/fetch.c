#include "aws/credentials.h"
#include "aws/imds.h"
#include "aws/partition.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "config/field_rules.h"
#include "models/fetcher.h"
#include "models/keeper.h"
#include "node/environment.h"
#include "node/model_service.h"

/* Away from EC2 nothing answers at the metadata service's address. */
#define INSTANCE_TIMEOUT_MS (3 * SECOND_MS)
#define NAME_LIMIT 200

/* The region stays NULL if nothing names one, and S3 is asked for it. */
static int find_aws(char **ret_region, Error *err)
{
    AUTO_CREDENTIALS Credentials keys = {0};
    if (credentials_get(clock_now_ms() + INSTANCE_TIMEOUT_MS, &keys, err) < 0) {
        (void)error_wrap(err, "there are no AWS credentials");
        return error_fix(err,
                         "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as 'aws configure "
                         "export-credentials --format env' does, or use an instance with a role");
    }
    const char *named =
        getenv(text_is_empty(getenv("AWS_REGION")) ? "AWS_DEFAULT_REGION" : "AWS_REGION");
    Error unknown = {0};
    if (!text_is_empty(named))
        *ret_region = xstrdup(named);
    else if (text_is_empty(getenv("AWS_ACCESS_KEY_ID")))
        (void)imds_get_text("placement/region", clock_now_ms() + INSTANCE_TIMEOUT_MS, ret_region,
                            &unknown);
    if (!*ret_region || region_is_valid(*ret_region))
        return 0;
    (void)error_set(err, -EINVAL, "'%.100s' is not the name of a region", *ret_region);
    return error_fix(err, "set AWS_REGION to one such as us-west-2");
}

static int fetch(const ModelSource *source, ModelConfig model, char *path, Error *err)
{
    AUTO_FREE char *text = model_source_format(source);
    AUTO_FREE char *region = NULL;
    environment_export(&(Config){0});
    if (!source->is_hub && find_aws(&region, err) < 0)
        return error_code(err);

    model.name = path_name(path);
    model.source = text;
    FetchJob job = {&model, .path = path};
    AUTO(fetcher_close) Fetcher fetcher;
    fetcher_open(&fetcher, NULL, region);
    fetcher_start(&fetcher, &job);
    while (fetcher_wait(&fetcher))
        continue;
    return (*err = job.progress.error).code;
}

/* With its links resolved if it exists, so that what is replaced is the directory and not a link.
 */
static char *absolute_path(const char *given)
{
    char *real = realpath(given, NULL);
    AUTO_FREE char *here = get_current_dir_name();
    return real ? real : path_tidy(xasprintf("%s/%s", *given == '/' || !here ? "" : here, given));
}

static int run_fetch(const Usage *usage, const ModelConfig *model, const StringList *operands)
{
    const StringList *lists[] = {&model->include, &model->exclude};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            if (wants_glob(lists[i]->items[j]))
                return arguments_mistake(usage, "'%s' is not %s", lists[i]->items[j],
                                         wants_glob(lists[i]->items[j]));
        }
    }
    AUTO_FREE char *path = absolute_path(operands->items[1]);
    const char *name = path_name(path);
    if (!*operands->items[1] || !*name || text_equal(name, "..") || strlen(name) > NAME_LIMIT)
        return arguments_mistake(usage, "DIR must end in a name of 1 to %d bytes", NAME_LIMIT);

    AUTO_FREE char *here = realpath(".", NULL);
    if (text_equal(path, here))
        return arguments_mistake(
            usage, "DIR is replaced as a whole, so it cannot be the current directory");

    AUTO_MODEL_SOURCE ModelSource source = {0};
    Error err = {0};
    bool is_valid = model_source_parse(operands->items[0], &source, &err) == 0;
    if (is_valid && fetch(&source, *model, path, &err) == 0)
        return EXIT_SUCCESS;
    log_error(&err);
    return is_valid ? EXIT_FAILURE : EXIT_USAGE;
}

int command_fetch(int argc, char **argv)
{
    AUTO(model_config_clear) ModelConfig model = {0};
    const Option options[] = {
        {"include", "GLOB", "Fetch only the files that match; repeatable",
         .values = &model.include},
        {"exclude", "GLOB", "Leave out the files that match; repeatable", .values = &model.exclude},
    };
    const Usage usage = {
        "gpuboot fetch [options] SOURCE DIR",
        "Fetches a model from s3://BUCKET/PREFIX/ or hf://ORG/NAME[@REVISION], as a boot does.\n"
        "DIR appears once every file has been checked. Run it again to resume.",
        "gpuboot fetch --exclude 'original/*' s3://my-models/llama-3.1-8b/ llama",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 2,
        .max_operands = 2,
    };
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);
    return run_fetch(&usage, &model, &operands);
}

int command_fetch_models(int argc, char **argv)
{
    const Usage usage = {
        "gpuboot fetch-models",
        .summary = "Run by systemd, to fetch the document's models and remove the others."};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    if (!child_take_plan(&config, &facts))
        return EXIT_FAILURE;
    AUTO_FREE char *directory = model_directory_of(&config);
    keeper_run(&(ModelPlaces){&config, directory, facts.instance_id}, &facts);
    return EXIT_SUCCESS;
}
