#include "node/pause_image.h"

#include "aws/partition.h"

#define BAKED_IMAGE "localhost/kubernetes/pause:latest"

/* EKS's registries, as get-ecr-uri.sh of awslabs/amazon-eks-ami has them. */
static const struct {
    const char *region; /* with a fallback, the start of a region's name */
    const char *account;
    const char *fallback;
} registries[] = {
    {"ap-east-1", "800184023465", NULL},
    {"ap-east-2", "533267051163", NULL},
    {"me-south-1", "558608220178", NULL},
    {"cn-north-1", "918309763551", NULL},
    {"cn-northwest-1", "961992271922", NULL},
    {"us-gov-west-1", "013241004608", NULL},
    {"us-gov-east-1", "151742754352", NULL},
    {"us-iso-west-1", "608367168043", NULL},
    {"us-iso-east-1", "725322719131", NULL},
    {"us-isob-east-1", "187977181151", NULL},
    {"us-isob-west-1", "321162350305", NULL},
    {"eu-isoe-west-1", "249663109785", NULL},
    {"eusc-de-east-1", "877088126301", NULL},
    {"us-isof-south-1", "676585237158", NULL},
    {"us-isof-east-1", "171035529773", NULL},
    {"af-south-1", "877085696533", NULL},
    {"ap-southeast-3", "296578399912", NULL},
    {"me-central-1", "759879836304", NULL},
    {"eu-south-1", "590381155156", NULL},
    {"eu-south-2", "455263428931", NULL},
    {"eu-central-2", "900612956339", NULL},
    {"ap-south-2", "900889452093", NULL},
    {"ap-southeast-4", "491585149902", NULL},
    {"il-central-1", "066635153087", NULL},
    {"ca-west-1", "761377655185", NULL},
    {"ap-southeast-5", "151610086707", NULL},
    {"ap-southeast-6", "333609536671", NULL},
    {"ap-southeast-7", "121268973566", NULL},
    {"mx-central-1", "730335286997", NULL},
    {"ap-northeast-1", "602401143452", NULL},
    {"ap-northeast-2", "602401143452", NULL},
    {"ap-northeast-3", "602401143452", NULL},
    {"ap-south-1", "602401143452", NULL},
    {"ap-southeast-1", "602401143452", NULL},
    {"ap-southeast-2", "602401143452", NULL},
    {"ca-central-1", "602401143452", NULL},
    {"eu-central-1", "602401143452", NULL},
    {"eu-north-1", "602401143452", NULL},
    {"eu-west-1", "602401143452", NULL},
    {"eu-west-2", "602401143452", NULL},
    {"eu-west-3", "602401143452", NULL},
    {"sa-east-1", "602401143452", NULL},
    {"us-east-1", "602401143452", NULL},
    {"us-east-2", "602401143452", NULL},
    {"us-west-1", "602401143452", NULL},
    {"us-west-2", "602401143452", NULL},
    {"us-gov-", "013241004608", "us-gov-west-1"},
    {"cn-", "961992271922", "cn-northwest-1"},
    {"us-iso-", "725322719131", "us-iso-east-1"},
    {"us-isob-", "187977181151", "us-isob-east-1"},
    {"eu-isoe-", "249663109785", "eu-isoe-west-1"},
    {"eusc-", "877088126301", "eusc-de-east-1"},
    {"us-isof-", "676585237158", "us-isof-south-1"},
    {"", "602401143452", "us-west-2"},
};

char *pause_image_name(const Config *config, const Facts *facts)
{
    const BootstrapScriptConfig *script = &config->bootstrap_script;
    const char *version = script->pause_version ? script->pause_version : "3.5";
    if (script->pause_image)
        return xasprintf("%s:%s", script->pause_image, version);
    if (!facts->lacks_sandbox_archive && !script->pause_account && !script->pause_version)
        return xstrdup(BAKED_IMAGE);

    size_t i = 0;
    while (!(registries[i].fallback ? text_after(facts->region, registries[i].region) != NULL
                                    : text_equal(facts->region, registries[i].region)))
        i++;
    bool stays = script->pause_account || !registries[i].fallback;
    return xasprintf("%s.dkr.ecr.%s.%s/eks/pause:%s",
                     script->pause_account ? script->pause_account : registries[i].account,
                     stays ? facts->region : registries[i].fallback,
                     partition_of(facts->region)->suffix, version);
}
