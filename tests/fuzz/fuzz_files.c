/* What the machine holds: saved state, the files of other programs, and their output. */
#include <sys/mount.h>

#include "base/clock.h"
#include "base/process.h"
#include "boot/changes.h"
#include "boot/sources.h"
#include "common/jail.h"
#include "common/script.h"
#include "gpu/child.h"
#include "gpu/device_nodes.h"
#include "image/registry/logins.h"
#include "net/unit_environment.h"
#include "node/disks.h"
#include "node/kubelet.h"
#include "node/survey.h"
#include "nvidia/artifact.h"
#include "nvidia/cuda_toolkit.h"
#include "nvidia/packages.h"
#include "nvidia/toolkit_config.h"
#include "offer/device_ids.h"
#include "offer/plugin.h"
#include "state/files.h"
#include "state/gpu_inventory.h"
#include "state/image_progress.h"
#include "state/node_report.h"
#include "state/plan.h"
#include "state/records.h"
#include "state/store.h"
#include "types/paths.h"

#define INSTANCE "i-1"
#define PCI_DEVICE PCI_DEVICES_DIRECTORY "/0000:00:1e.0/"
#define MEMORY "/sys/devices/system/memory/"

/* A program prints the next piece. One that starts with "!" is also a failure. */
__typeof__(process_run) __wrap_process_run;
int __wrap_process_run(const Command *command, Error *err)
{
    AUTO_FREE char *text = script_next_text();
    bool fails = *text == '!';
    Buffer *stream = fails ? command->errors : command->output;
    if (stream)
        buffer_add(stream, text);
    if (command->ret_status)
        *command->ret_status = fails;
    return fails ? error_set(err, -EIO, "%s", text) : 0;
}

/* One whose output nobody reads does nothing. */
__typeof__(process_run_argv) __wrap_process_run_argv;
int __wrap_process_run_argv(const char *const argv[], int64_t deadline_ms, Error *err)
{
    (void)argv, (void)deadline_ms, (void)err;
    return 0;
}

/* These two would reach out of the jail. */
__typeof__(mount) __wrap_mount;
int __wrap_mount(const char *source, const char *target, const char *type, unsigned long flags,
                 const void *options)
{
    (void)source, (void)target, (void)type, (void)flags, (void)options;
    errno = EPERM;
    return -1;
}

__typeof__(sync) __wrap_sync;
void __wrap_sync(void)
{
}

static void place(const char *const paths[])
{
    for (; *paths; paths++) {
        AUTO_BUFFER Buffer content = {0};
        if (script_next(&content))
            jail_write(*paths, buffer_text(&content), content.size);
    }
}

static void open_config(const char *document, Config *ret)
{
    config_open(ret, cJSON_Parse(document), NULL);
}

static void read_json(void)
{
    AUTO_FREE char *text = script_next_text();
    AUTO_JSON cJSON *json = NULL;
    AUTO_JSON cJSON *again = NULL;
    time_t when = 0;
    Error err = {0};
    (void)clock_parse_utc(text, &when);
    if (json_parse(text, strlen(text), &json, &err) < 0)
        return;
    AUTO_FREE char *written = json_compact(json);
    EXPECT(json_parse(written, strlen(written), &again, &err) == 0);
    AUTO_FACTS Facts facts = {0};
    if (facts_check_json(json, &err) == 0) {
        facts_from_json(&facts, json);
        facts_fill_examples(&facts);
    }
}

static void read_published(void)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_INVENTORY GpuInventory inventory = {0};
    AUTO_PROGRESS ProgressList images = {0};
    Timeline timeline;
    AUTO_NODE_REPORT NodeReport report = {0};
    Error err = {0};
    place(ARGV(PLAN_PATH, TIMELINE_PATH, GPU_INVENTORY_PATH, IMAGE_PROGRESS_PATH,
               RUN_DIRECTORY "/node.json"));
    (void)plan_read(&config, &facts, &err);
    if (timeline_read(&timeline, &err) == 0) {
        timeline_for_display(&timeline);
        cJSON_Delete(timeline_to_json(&timeline));
    }
    if (gpu_inventory_read(&inventory, &err) == 0)
        cJSON_Delete(gpu_inventory_to_json(&inventory));
    image_progress_read(&images);
    node_report_read(&report);
}

static void read_saved_state(void)
{
    const BootOptions options = {0};
    Boot boot = {&options, .facts.instance_id = INSTANCE};
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_JSON cJSON *handover = NULL;
    Error err = {0};
    place(ARGV(STATE_DIRECTORY "/in-force.json", PLUGIN_DIRECTORY "/kubelet_internal_checkpoint",
               STATE_DIRECTORY "/handover.json"));
    open_config("{\"spec\": {\"gpu\": {}, \"kubelet\": {\"taints\": [\"a:NoSchedule\"]}}}",
                &boot.config);
    /* What a later release has left is refused, and anything else is replaced. */
    AUTO_JSON cJSON *found = NULL;
    if (store_read(state_path(STATE_IN_FORCE), &found, &err) == -EPROTO)
        EXPECT(changes_reconcile(&boot, &err) == -EPROTO);
    else
        EXPECT(changes_reconcile(&boot, &err) == 0 && !state_is_damaged(STATE_IN_FORCE));
    (void)sources_read(&boot, 0, &inputs, &handover, &err);
    list_clear(&boot.refusals);
    config_clear(&boot.config);
}

static void read_kubelet_files(void)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {.instance_id = xstrdup(INSTANCE),
                              .node_name = xstrdup("node"),
                              .node_ip = xstrdup("192.0.2.2"),
                              .cluster = {xstrdup("https://a"), xstrdup("YQ==")}};
    Error err = {0};
    facts.cluster.cidr = script_next_text();
    facts_fill_examples(&facts);
    place(ARGV(BOOTSTRAP_KUBELET_CONFIG_PATH, STATE_DIRECTORY "/kubelet-settings.json",
               STATE_DIRECTORY "/kubelet-files.json"));
    open_config("{\"spec\": {\"cluster\": {\"name\": \"demo\"}, \"bootstrapScript\": {}}}",
                &config);
    EXPECT(kubelet_apply(&config, &facts, true, 0, &err) == 0 || *err.fix);
}

static void read_pull_settings(void)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings containerd = {0};
    AUTO_PULL_SETTINGS PullSettings settings = {0};
    AUTO_LOGINS LoginList logins = {0};
    /* With nobody at the socket, containerd's process is taken to be number 0. */
    place(ARGV("/var/lib/kubelet/config.json", "/etc/eks/image-credential-provider/config.json",
               CONTAINERD_CONFIG_PATH, "/etc/kubernetes/kubelet/config.json", "/proc/0/environ",
               "/proc/0/cmdline"));
    AUTO_FREE char *eviction_flag = script_next_text();
    containerd_settings_read(&containerd);
    pull_settings_read("/none", NULL, &settings);
    space_reserve_raise_by_flag(&settings.reserve, eviction_flag);
    EXPECT(settings.reserve.bytes.percent < 100 && settings.reserve.bytes.amount >= 0);
    logins_find(&(ImageRef){.host = "a.example:5000", .repository = "team/model"}, &settings, 0,
                &logins);
}

static const Candidate *pick_toolkit(const Packages *packages, const void *context)
{
    (void)context;
    for (size_t i = 0; i < packages->candidate_count; i++) {
        const Candidate *candidate = &packages->candidates[i];
        EXPECT(strchr(candidate->name, '@') ||
               packages_find(packages, candidate->name, candidate->version));
    }
    return packages_find(packages, "nvidia-container-toolkit", "1.17.8");
}

static void read_package_lists(const PackageManager *manager)
{
    AUTO_FREE char *url = script_next_text();
    AUTO_FACTS Facts facts = {0};
    const GpuConfig config = {.driver = {.url = *url ? url : NULL, .key = "/key"}};
    const GpuJob node = {&config, &facts};
    Packages packages = {&node, manager};
    const Candidate *candidate = NULL;
    Error err = {0};
    jail_write("/key", "", 0);
    place(
        ARGV("/etc/os-release", "/etc/apt/sources.list", ARTIFACT_DIRECTORY "/gpuboot-driver.key"));
    (void)packages_pick(&packages, REPOSITORY_CUDA, &config.driver, pick_toolkit, NULL, &candidate,
                        &err);
    packages.manager = NULL;
    packages_close(&packages);
}

static void read_apt(void)
{
    read_package_lists(&apt_manager);
}

static void read_dnf(void)
{
    read_package_lists(&dnf_manager);
}

static void read_cuda_manifest(void)
{
    const Facts facts = {.region = "us-west-2"};
    const GpuConfig config = {.cuda = {.version = "12.2", .url = "/mirror/redistrib.json"}};
    Error err = {0};
    /* No program runs here, so the files are put where cp would have put them. */
    jail_write(config.cuda.url, "", 0);
    jail_write("/mirror/a.tar.xz", "", 0);
    place(ARGV(ARTIFACT_DIRECTORY "/cuda-manifest.json", ARTIFACT_DIRECTORY "/cuda-component"));
    (void)cuda_archives_install(&(GpuJob){&config, &facts}, &err);
}

static void read_machine(void)
{
    AUTO_FACTS Facts facts = {0};
    AUTO_LIST StringList paths = {0};
    AUTO_JSON cJSON *answer = NULL;
    Error err = {0};
    jail_write("/usr/bin/containerd", "", 0);
    jail_write("/usr/bin/kubelet", "", 0);
    jail_write(MEMORY "memory0", "", 0);
    place(ARGV("/var/lib/dpkg/status", "/etc/eks/kubelet-version.txt", MEMORY "block_size_bytes",
               PCI_DEVICE "vendor", PCI_DEVICE "class", PCI_DEVICE "numa_node", "/proc/devices",
               "/proc/driver/nvidia-caps/mig-minors"));
    survey_machine(&facts, 0);
    (void)device_nodes_make_for_mig(0, 1, 0, &paths, &err);
    (void)gpu_child_run(&(StringList){0}, 0, &answer, &err);
}

static void read_disks(void)
{
    Error err = {0};
    jail_write("/dev/disk/by-id/nvme-NVMe_Instance_Storage_1", "", 0);
    place(ARGV("/proc/self/mounts"));
    (void)disks_set_up(&(InstanceConfig){.disk_strategy = DISKS_MOUNT}, 0, &err);
}

/* Whatever the saved IDs and the kubelet's checkpoint say, no two devices get one ID. */
static void read_device_ids(void)
{
    GpuDevice gpus[] = {{"GPU-a", .cdi_name = GPU_CDI_KIND "=0"},
                        {"GPU-b", .cdi_name = GPU_CDI_KIND "=1"}};
    AUTO_RESOURCES Resources resources = {0};
    AUTO_LIST StringList held = {0};
    AUTO_LIST StringList old = {0};
    place(
        ARGV(STATE_DIRECTORY "/device-ids.json", PLUGIN_DIRECTORY "/kubelet_internal_checkpoint"));
    AUTO_JSON cJSON *positions = device_ids_load(INSTANCE);
    device_ids_read_held(positions, &held);
    offer_make(&(GpuConfig){.sharing.replicas = 2}, &(GpuInventory){.gpus = gpus, .count = 2},
               &resources);
    (void)device_ids_keep_held(&resources, &held, positions, &old);
    const Resource *resource = resources.items;
    for (size_t i = 0; i < resource->count; i++)
        EXPECT(resource_find(resource, resource->devices[i].id) == &resource->devices[i]);
}

static void read_toolkit_config(void)
{
    Error err = {0};
    place(ARGV(TOOLKIT_CONFIG_PATH));
    if (toolkit_config_restrict(NULL, &err) > 0)
        EXPECT(toolkit_config_restrict(NULL, &err) == 0 && toolkit_config_restore(NULL, &err) >= 0);
}

static void read_unit_files(void)
{
    place(ARGV(UNIT_DIRECTORY "/a.service", UNIT_DIRECTORY "/a.service.d/b.conf", "/etc/a"));
    AUTO_JSON cJSON *variables = unit_environment("a.service");
    EXPECT(cJSON_IsObject(variables));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    clearenv();
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    jail_build();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Reader readers[] = {
        {"json", read_json},
        {"published", read_published},
        {"state", read_saved_state},
        {"kubelet", read_kubelet_files},
        {"pull", read_pull_settings},
        {"apt", read_apt},
        {"dnf", read_dnf},
        {"cuda", read_cuda_manifest},
        {"machine", read_machine},
        {"disks", read_disks},
        {"ids", read_device_ids},
        {"toolkit", read_toolkit_config},
        {"units", read_unit_files},
    };
    script_run(data, size, readers, ARRAY_SIZE(readers));
    return 0;
}
