/* gpuboot's tables against the public ones in ../shared/data, which are read in place. */
#include <stdio.h>

#include "catalog/gpu_types.h"
#include "catalog/mig_profiles.h"
#include "gpu/discover.h"
#include "unit.h"

/* Without the heading. */
static void read_rows(const char *name, StringList *ret)
{
    AUTO_FREE char *path = xasprintf(SHARED_DATA "/nvidia/%s", name);
    AUTO_FREE char *text = file_read_text(path);
    if (text)
        list_split(ret, strchr(text, '\n'), "\n");
    else
        print_message("the reference data in ../shared/data is absent\n");
}

static void write_attribute(const char *folder, int bus, const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("%s/0000:%02x:00.0/%s", folder, bus, name);
    Error err = {0};
    assert_true(file_write_text(path, value, 0644, &err) >= 0);
}

static void every_type_is_discovered_and_gets_its_modules(void **state)
{
    AUTO_LIST StringList rows = {0};
    read_rows("gpu-instances.tsv", &rows);
    if (rows.count == 0)
        skip();
    for (size_t i = 0; i < rows.count; i++) {
        AUTO_LIST StringList row = {0};
        AUTO_HARDWARE GpuHardware hardware = {0};
        list_split(&row, rows.items[i], "\t");
        AUTO_FREE char *device = xasprintf("0x%s\n", strchr(row.items[4], ':') + 1);
        AUTO_FREE char *subsystem = xasprintf("0x%s\n", *row.items[5] == '-' ? "1" : row.items[5]);
        for (int bus = 1; bus <= 2; bus++) {
            write_attribute(*state, bus, "vendor", "0x10de\n");
            write_attribute(*state, bus, "class", bus == 1 ? "0x030200\n" : "0x068000\n");
            write_attribute(*state, bus, "device", device);
            write_attribute(*state, bus, "subsystem_device", subsystem);
        }
        gpu_discover(*state, &hardware);
        assert_int_equal(hardware.count, 1);
        assert_int_equal(hardware.switch_count, 1);

        const GpuType *type = gpu_type_find(row.items[0]);
        const GpuModel *model = gpu_model_find(hardware.gpus->device, hardware.gpus->subsystem);
        AUTO_FREE char *modules =
            xasprintf("%s%s", module_flavour_name(gpu_model_modules(model, 0)),
                      gpu_model_avoids_gsp(model) ? "-nogsp" : "");
        assert_non_null(type);
        assert_ptr_equal(type->model, model);
        assert_int_equal(type->count, strtol(row.items[2], NULL, 10));
        assert_string_equal(modules, row.items[9]);
        assert_int_equal(model->oldest_branch, strtol(row.items[10], NULL, 10));
        assert_int_equal(model->newest_branch, strtol(row.items[11], NULL, 10));
        assert_int_equal(type->fabric == FABRIC_NVSWITCH || type->fabric == FABRIC_NVSWITCH_NVLSM,
                         text_after(row.items[13], "fm") != NULL);
    }
}

static void every_mig_profile_fills_its_gpu(void **state)
{
    AUTO_LIST StringList rows = {0};
    (void)state;
    read_rows("mig-profiles.tsv", &rows);
    if (rows.count == 0)
        skip();
    for (size_t i = 0; i < rows.count; i++) {
        AUTO_LIST StringList row = {0};
        MigLayout layout;
        Error err = {0};
        list_split(&row, rows.items[i], "\t");
        uint16_t device = (uint16_t)strtol(strchr(row.items[1], ':') + 1, NULL, 16);
        MigConfig config = {{&row.items[2], 1}, .fill = true};
        assert_int_equal(mig_layout(device, &config, &layout, &err), 0);
        assert_int_equal(layout.count, strtol(row.items[4], NULL, 10));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_type_is_discovered_and_gets_its_modules),
        cmocka_unit_test(every_mig_profile_fills_its_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
