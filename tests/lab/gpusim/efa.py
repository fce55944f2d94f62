"""EFAs in sysfs, laid out as by amzn/amzn-drivers and the kernel's RDMA core."""
from . import software

VERBS_MAJOR, FIRST_VERBS_MINOR = 231, 192
COUNTERS = ["rx_drops", "rx_pkts", "rdma_read_wr_err", "retrans_pkts", "retrans_bytes"]


def folder(board, number):
    return board.folder / f"boot/sys/bus/pci/devices/0000:{0x90 + number:02x}:00.0"


def port(board, number):
    return folder(board, number) / f"infiniband/rdmap{0x90 + number}s0/ports/1"


def add_device(path, vendor, device, driver):
    software.write_tree(path, {
        "vendor": f"{vendor}\n".encode(), "device": f"{device}\n".encode(), "class": b"0x020000\n",
        **({"driver": software.Link(f"../../drivers/{driver}")} if driver else {})})


def add_adapters(board):
    """A fault is the last one's. Beside them are an ENA, and an NVLink controller whose port is down."""
    add_device(folder(board, 40), "0x1d0f", "0xec20", "ena")
    add_device(folder(board, 41), "0x15b3", "0x1021", "mlx5_core")
    software.write_tree(folder(board, 41), {"infiniband/ibp185s0/ports/1/state": b"1: DOWN\n"})
    for number in range(board.efas - board.has("efa-missing")):
        def has(fault):
            return number == board.efas - 1 and board.has(fault)
        add_device(folder(board, number), "0x1d0f", "0xefa1", None if has("efa-no-driver") else "efa")
        if has("efa-no-driver"):
            continue
        software.write_tree(port(board, number), {
            "state": b"1: DOWN\n" if has("efa-port-down") else b"4: ACTIVE\n",
            **{f"hw_counters/{name}": b"4000\n" for name in COUNTERS}})
        (folder(board, number) / "p2p").write_text("\n")
        if not has("efa-no-verbs"):
            (folder(board, number) / f"infiniband_verbs/uverbs{number}").mkdir(parents=True)
