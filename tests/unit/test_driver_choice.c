/* Which driver a node gets, and whether the one that it has will do. */
#include "nvidia/driver_choice.h"
#include "nvidia/driver_fit.h"
#include "unit.h"

#define V535 "535.261.03"
#define V570 "570.195.03"
#define V580 "580.95.05"
#define V595 "595.58.03"

/* What the document asks for, and of which machine. */
typedef struct Wish {
    const char *type; /* NULL for one newer than the table */
    const char *version;
    ModuleFlavour modules;
    const char *cuda;
    bool bound; /* the kernel has bound the driver to the GPU */
} Wish;

typedef struct Scene {
    GpuConfig config;
    PciGpu gpu;
    GpuHardware hardware;
    GpuJob job;
} Scene;

static const GpuJob *job_for(Wish wish, Scene *scene)
{
    const GpuType *type = gpu_type_find(wish.type);
    assert_true(type || !wish.type);
    *scene = (Scene){
        {.driver.version = wish.version, .modules = wish.modules, .cuda.version = wish.cuda},
        .hardware = {&scene->gpu, 1},
        {&scene->config, .hardware = &scene->hardware, type, type ? type->model : NULL}};
    if (wish.bound)
        scene->gpu = (PciGpu){.driver = "nvidia"};
    return &scene->job;
}
#define JOB(wish) job_for(wish, &(Scene){0})

/* In no order, as a repository lists them. 580.105 is newer than 580.95. */
static const StringList on_offer = {(char *[]){V580, V535, V595, "580.105.08", V570}, 5};

static void the_newest_version_that_will_do_is_picked(void **state)
{
    static const struct {
        Wish wish;
        const char *picked;
    } cases[] = {
        {{"g5.xlarge"}, V595},
        {{NULL}, V595},
        {{"g5.xlarge", "580"}, "580.105.08"},
        {{"g5.xlarge", "580.95"}, V580},
        {{"g5.xlarge", ">=570"}, V595},
        {{"g5.xlarge", "535", .cuda = "12.2"}, V535},
        {{"p3.2xlarge"}, "580.105.08"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(driver_pick_version(JOB(cases[i].wish), &on_offer), cases[i].picked);
}

static void when_none_will_do_the_reason_is_given(void **state)
{
    static const struct {
        Wish wish;
        const char *cause;
        const char *fix;
    } cases[] = {
        {{"g5.xlarge", "58"}, "no driver version 58 with", "one of 535, 570, 580, 595"},
        {{"g5.xlarge", "535", .cuda = "13.0"}, "too old for CUDA 13.0", "driver 580 or later"},
        {{"p3.2xlarge", "595"}, "cannot run the V100", "driver 580 or earlier"},
        {{"p6-b200.48xlarge", "535"}, "cannot run the B200", "driver 570 or later"},
    };
    Error err = {0};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const GpuJob *job = JOB(cases[i].wish);
        assert_null(driver_pick_version(job, &on_offer));
        assert_true(driver_explain_none(job, &on_offer, "the mirror", &err) < 0);
        assert_contains(err.message, cases[i].cause);
        assert_contains(err.fix, cases[i].fix);
    }
    assert_int_equal(driver_explain_none(JOB((Wish){0}), &(StringList){0}, "the mirror", &err),
                     -ENOENT);
    assert_contains(err.message, "in the mirror");
    assert_contains(err.fix, "gpu.driver.url");
}

static void the_modules_follow_the_gpu_unless_the_document_names_them(void **state)
{
    static const struct {
        Wish wish;
        ModuleFlavour modules;
    } cases[] = {
        {{"p5.48xlarge"}, MODULES_OPEN},
        {{NULL}, MODULES_OPEN},
        {{"p3.2xlarge"}, MODULES_PROPRIETARY},
        {{"g6f.large"}, MODULES_GRID},
        {{"p5.48xlarge", .modules = MODULES_PROPRIETARY}, MODULES_PROPRIETARY},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(driver_modules_for(JOB(cases[i].wish), V580), cases[i].modules);
}

static void the_amis_own_driver_is_taken_where_it_will_do(void **state)
{
    AmiDriver items[] = {{.version = V580, MODULES_OPEN},
                         {.version = V580, MODULES_PROPRIETARY},
                         {.version = V580, MODULES_GRID},
                         {.version = V595, MODULES_OPEN}};
    const AmiDrivers carried = {items, ARRAY_SIZE(items)};
    const struct {
        Wish wish;
        const AmiDriver *picked;
        bool is_amis_choice;
    } cases[] = {
        {{"p5.48xlarge"}, &items[0], true},
        {{"p5.48xlarge", ">=570"}, &items[0], true},
        {{"p3.2xlarge"}, &items[1], true},
        {{"g6f.large"}, &items[2], true},
        {{"p5.48xlarge", .modules = MODULES_PROPRIETARY}, &items[1], false},
        {{"p5.48xlarge", "595"}, &items[3], false},
        {{"p5.48xlarge", "595", MODULES_PROPRIETARY}, NULL, false},
        {{"p5.48xlarge", "570"}, NULL, false},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const GpuJob *job = JOB(cases[i].wish);
        assert_ptr_equal(driver_pick_carried(job, &carried), cases[i].picked);
        assert_int_equal(driver_is_amis_choice(job, &carried), cases[i].is_amis_choice);
    }
}

static void a_driver_that_is_there_is_kept_if_it_fits(void **state)
{
    const GridSigns none = {0}, daemon = {.has_daemon = true};
    const GridSigns ami = {{&(AmiDriver){.version = V580, MODULES_GRID}, 1}, true};
    const GridSigns recorded = {{&(AmiDriver){NULL, V580, MODULES_GRID, .in_place = true}, 1}};
    const KernelDriver open = {V580, MODULES_OPEN}, proprietary = {V580, MODULES_PROPRIETARY};
    const struct {
        Wish wish;
        KernelDriver driver;
        GridSigns signs;
        const char *refusal;
    } cases[] = {
        {{"g5.xlarge"}, open, none},
        {{"g5.xlarge"}, proprietary, none},
        {{"g5.xlarge"}, {0}, none, "no NVIDIA driver"},
        {{"g5.xlarge", "570"}, open, none, "not the version 570"},
        {{"p3.2xlarge"}, open, none, "needs the proprietary"},
        {{"p6-b200.48xlarge"}, proprietary, none, "needs the open"},
        {{"g5.xlarge", .modules = MODULES_OPEN, .bound = true}, proprietary, none, "the open"},
        /* A GPU newer than the table has only the kernel's word for it. */
        {{NULL}, proprietary, none, "needs the open"},
        {{NULL, .bound = true}, proprietary, none},
        {{"g6f.large"}, open, none, "needs the grid"},
        {{"g6f.large", .modules = MODULES_GRID, .bound = true}, open, none},
        {{"g6f.large"}, open, daemon},
        {{"g6f.large"}, open, recorded},
        /* An EKS AMI has GRID's daemon beside any modules. */
        {{"g6f.large"}, open, ami, "needs the grid"},
        {{"g5.xlarge", .modules = MODULES_PROPRIETARY}, proprietary, daemon},
        {{"g5.xlarge", .modules = MODULES_OPEN}, open, recorded, "has the grid"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Error err = {0};
        int r = driver_judge_fit(JOB(cases[i].wish), &cases[i].driver, &cases[i].signs, &err);
        if ((r < 0) != (cases[i].refusal != NULL))
            fail_msg("case %zu gives %d: %s", i, r, err.message);
        if (cases[i].refusal)
            assert_contains(err.message, cases[i].refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_version_that_will_do_is_picked),
        cmocka_unit_test(when_none_will_do_the_reason_is_given),
        cmocka_unit_test(the_modules_follow_the_gpu_unless_the_document_names_them),
        cmocka_unit_test(the_amis_own_driver_is_taken_where_it_will_do),
        cmocka_unit_test(a_driver_that_is_there_is_kept_if_it_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
