"""What users stored with gpulab 0.1 still opens, and what it wrote for other programs is still written.

The samples in formats/ are that release's, in format 1. They are never written again.
"""

import json
import tomllib
from pathlib import Path

import gpulab
from gpulab import cli, silicon

SAMPLES = Path(__file__).parent / "formats"
PROGRAM = """__global__ void number(int* out) { out[threadIdx.x] = threadIdx.x; }
int main() {
    int *out, last;
    cudaMalloc(&out, 32 * sizeof(int));
    number<<<1, 32>>>(out);
    cudaMemcpy(&last, out + 31, sizeof(int), cudaMemcpyHostToDevice);
}"""


def read(name):
    return (SAMPLES / name).read_text("utf-8")


def fields(value, path=""):
    """The path and the JSON type of every value."""
    if isinstance(value, dict):
        return {each for key, inner in value.items() for each in fields(inner, f"{path}/{key}")}
    if isinstance(value, list):
        return {each for inner in value for each in fields(inner, f"{path}[]")}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


def assert_covers(written, sample):
    today = json.loads(written)
    assert today["format"] == 1
    assert fields(json.loads(sample)) - fields(today) == set()


def test_a_device_file_with_every_figure_opens():
    stored = tomllib.loads(read("device-1.toml")) | {"clock_mhz": 1500, "shared_bytes_per_sm": 48 * 1024}
    del stored["format"], stored["like"]
    gpu = gpulab.device(SAMPLES / "device-1.toml")
    assert {key: getattr(gpu, key) for key in stored} == stored


def test_measurements_open_whole():
    """One line stands alone, and the other names a launch of the set that was called "second"."""
    stored = [json.loads(line) for line in read("measurements-1.jsonl").splitlines()]
    for record, loaded in zip(stored, silicon.load(SAMPLES / "measurements-1.jsonl"), strict=True):
        figures = {key: value for key, value in record.items() if key not in ("format", "id", "launch")}
        assert loaded.launch.id == record["id"]
        assert {key: getattr(loaded, key) for key in figures} == figures


def test_a_stored_measurement_is_still_matched_with_its_launch(monkeypatch):
    monkeypatch.setenv("GPULAB_MEASUREMENTS", str(SAMPLES / "measurements-1.jsonl"))
    launch, kernel = silicon.launch("vector_add/n=1024,block=256"), gpulab.Kernel(silicon.source("vector_add"))
    (found,) = silicon.find_overlaid(kernel, launch.grid, launch.block, launch.lazy_arrays())
    assert found.gpu == "NVIDIA H100 80GB HBM3"


def test_a_measurement_is_saved_with_every_field(tmp_path):
    silicon.load(SAMPLES / "measurements-1.jsonl")[0].save(tmp_path / "again.jsonl")
    assert_covers((tmp_path / "again.jsonl").read_bytes(), read("measurements-1.jsonl").splitlines()[0])


def test_a_profile_has_every_field():
    assert_covers(silicon.launch("vector_add/n=1024,block=256").profile().to_json(), read("profile-1.json"))


def test_a_programs_profiles_have_every_field(tmp_path):
    (tmp_path / "lab.cu").write_text(PROGRAM)
    cli.main(["profile", str(tmp_path / "lab.cu"), "--json", str(tmp_path / "out.json")])
    assert_covers((tmp_path / "out.json").read_bytes(), read("program-profiles-1.json"))


def test_an_accuracy_report_can_be_made_again_from_its_own_names(capsys):
    (result,) = json.loads(read("accuracy-1.json"))["results"]
    choice = ["--set", result["set"], "--device", result["device"], "--only", f"^{result['rows'][0]['id']}$"]
    assert cli.main(["validate", *choice, "--no-plot", "--json"]) == 0
    assert_covers(capsys.readouterr().out, read("accuracy-1.json"))
