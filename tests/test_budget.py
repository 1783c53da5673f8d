import resource
from types import SimpleNamespace

import psutil
import pytest

from index64.fixtures.budget import host_available, host_limits, oom_kills

GIB = 2**30
MACHINE = 64 * GIB
V2_MOUNT = "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"


def v1_mounts(top="/"):
    return (
        "31 20 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
        "32 20 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
        f"33 20 0:29 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    )


@pytest.fixture(autouse=True)
def rlimits(monkeypatch):
    limits = {}
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(
        resource, "getrlimit", lambda kind: (limits.get(kind, resource.RLIM_INFINITY),) * 2
    )
    return limits


@pytest.fixture
def tree(tmp_path):
    def make(membership, mounts, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        files |= {"proc/self/cgroup": membership, "proc/self/mountinfo": mounts}
        for name, text in (files | {"proc/vmstat": "pgfault 5\noom_kill 70"}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return make


def test_without_cgroups_the_machine_decides(tmp_path):
    assert host_available(tmp_path) == MACHINE
    assert oom_kills(tmp_path) is None


def test_v2_takes_the_tightest_ancestor_and_counts_inactive_cache_as_free(tree):
    files = {
        "ci/job/step/memory.max": "max",
        "ci/job/memory.max": 8 * GIB,
        "ci/job/memory.current": GIB,
        "ci/memory.max": 16 * GIB,
        "ci/memory.current": 15 * GIB,
        "ci/memory.stat": f"active_file {GIB}\ninactive_file {2 * GIB}",
    }
    assert host_available(tree("0::/ci/job/step", V2_MOUNT, files)) == 3 * GIB


@pytest.mark.parametrize(("used", "free"), [(1, 3), (5, 0)])
def test_v2_in_a_container_stays_under_memory_high(tree, used, free):
    files = {"memory.max": 8 * GIB, "memory.high": 4 * GIB, "memory.current": used * GIB}
    assert host_available(tree("0::/", V2_MOUNT, files)) == free * GIB


def test_v1_takes_the_tightest_ancestor(tree):
    files = {
        "memory/a/b/memory.limit_in_bytes": 2**63 - 4096,
        "memory/a/memory.limit_in_bytes": 6 * GIB,
        "memory/a/memory.usage_in_bytes": 5 * GIB,
        "memory/a/memory.stat": f"inactive_file 0\ntotal_inactive_file {GIB}",
    }
    assert host_available(tree("4:memory:/a/b\n1:cpu:/\n0::/", v1_mounts(), files)) == 2 * GIB


def test_v1_in_a_container_sees_the_limit_of_a_hidden_ancestor(tree):
    files = {
        "memory/job/memory.limit_in_bytes": 2**63 - 4096,
        "memory/job/memory.usage_in_bytes": GIB,
        "memory/job/memory.stat": f"hierarchical_memory_limit {4 * GIB}",
    }
    root = tree("4:memory:/my box/job", v1_mounts(r"/my\040box"), files)
    assert host_available(root) == 3 * GIB


def test_a_cgroup_with_no_limit_changes_nothing(tree, tmp_path):
    root = tree("0::/a", V2_MOUNT, {"a/memory.max": "max", "a/memory.current": GIB})
    assert host_available(root) == MACHINE
    assert host_limits(root) == host_limits(tmp_path / "no_cgroups")


@pytest.mark.parametrize(("kind", "free"), [(resource.RLIMIT_AS, 5), (resource.RLIMIT_DATA, 7)])
def test_an_rlimit_counts_less_what_is_in_use(rlimits, tmp_path, monkeypatch, kind, free):
    in_use = SimpleNamespace(vms=3 * GIB, data=GIB)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: in_use)
    unlimited = host_limits(tmp_path)
    rlimits[kind] = 8 * GIB
    assert host_available(tmp_path) == free * GIB
    assert host_limits(tmp_path) != unlimited


@pytest.mark.parametrize(
    ("membership", "mounts", "files", "kills"),
    [
        ("0::/a", V2_MOUNT, {"a/memory.events": "oom 9\noom_kill 2\noom_group_kill 0"}, 2),
        (
            "4:memory:/a",
            v1_mounts(),
            {"memory/a/memory.oom_control": "oom_kill_disable 0\noom_kill 3"},
            3,
        ),
        ("0::/", V2_MOUNT, {}, 70),
    ],
    ids=["v2", "v1", "vmstat"],
)
def test_out_of_memory_kills(tree, membership, mounts, files, kills):
    assert oom_kills(tree(membership, mounts, files)) == kills
