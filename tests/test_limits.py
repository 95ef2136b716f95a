"""Memory limits follow the container's, and not the machine's."""

import os
import subprocess
import sys

import pytest

import gpulab
from gpulab.limits import cgroup_limits_bytes

GIB = 2**30
V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw"
# The process's groups, the root and type of the mount, the files under it, and the limit.
CONTAINERS = {
    "v2, in its own namespace": ("0::/", "/", V2, {"memory.max": 2 * GIB}, 2 * GIB),
    "v2, limited above": ("0::/pod/me", "/", V2, {"pod/memory.max": GIB, "pod/me/memory.max": "max"}, GIB),
    "v2, unlimited": ("0::/me", "/", V2, {"me/memory.max": "max", "other/memory.max": 1}, None),
    "v1, Docker": ("4:memory:/docker/a\n1:cpu:/", "/docker/a", V1, {"memory.limit_in_bytes": 2 * GIB}, 2 * GIB),
    "v1, beside an empty v2": (
        "4:cpu,memory:/job:7\n0::/",
        "/",
        V1,
        {"memory.limit_in_bytes": 2**63 - 4096, "job:7/memory.limit_in_bytes": GIB},
        GIB,
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_control_groups_limit_is_found(tmp_path, name):
    groups, root, kind, files, expected = CONTAINERS[name]
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {root} {tmp_path}/fs rw shared:4 - {kind}\n"
    )
    for path, limit in files.items():
        (tmp_path / "fs" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "fs" / path).write_text(f"{limit}\n")
    assert min(cgroup_limits_bytes(tmp_path), default=None) == expected


def test_a_system_without_control_groups_has_no_such_limit(tmp_path):
    assert list(cgroup_limits_bytes(tmp_path)) == []


@pytest.mark.skipif(sys.platform == "win32", reason="it runs a whole program")
def test_launches_and_programs_keep_within_a_hubs_limit():
    code = """if True:
        import gpulab.host
        main = "int main() { void* p; return 10 * cudaMalloc(&p, 1 << 20) + cudaMalloc(&p, 1600000000); }"
        print(gpulab.limits.memory_bytes, gpulab.host.run_source(main, echo=False).exit_code)"""
    environment = os.environ | {"MEM_LIMIT": "1800000000"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "600000000 2\n", done.stderr  # cudaErrorMemoryAllocation


def test_a_device_variable_past_the_memory_is_refused():
    with pytest.raises(gpulab.LaunchError, match=r"a takes 4,398,046,511,104 bytes"):
        gpulab.Kernel("__device__ float a[1ll << 40]; __global__ void k(int j) { a[j] = 1; }").run(1, 1, [3])
