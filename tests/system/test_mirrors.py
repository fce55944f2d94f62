"""A mirror in hosts.toml is used, whichever way containerd pulls."""
import pytest

from harness import point_at

PREPULLED = "origin.example/only/mirrored:1"
PODS_OWN = "origin.example/only/mirrored:2"
TWO_FOLDERS = ('      [plugins."io.containerd.cri.v1.images".registry]\n'
               '      config_path = "/etc/other/certs.d:/etc/containerd/certs.d"\n')


@pytest.mark.parametrize("containerd, more", [("2", ""), ("2", TWO_FOLDERS), ("upstream", "")],
                         ids=["default", "own-folders", "upstream"])
def test_the_pre_pull_and_a_pods_pull_come_from_the_mirror(lab, new_node, repository, containerd, more):
    lab.web.route("origin.example", lambda request: request.reply(404, "not here\n"))
    for name in (PREPULLED, PODS_OWN):
        lab.registry.add(name.replace("origin.", "mirror."))
    user_data = point_at(lab.cluster, (repository / "tests/field-cases/peer-mirror.mime").read_bytes())
    node = new_node(user_data.replace("layers = false\n", f"layers = false\n{more}"),
                    containerd=containerd).boot()
    node.wait_status()
    assert PREPULLED in node.images()
    node.pod(image=PODS_OWN).wait_running()
