"""What only `check` finds in a whole program, and the correct programs that it must leave in peace."""

from pathlib import Path

import pytest

import gpulab
from gpulab.host import run_program, run_source

PROGRAM = Path(__file__).parent / "programs" / "hidden_mistakes.cu"

# name: (severity, kind, words of the message)
MISTAKES = {
    "no_memset": ("error", "uninitialized_read", "clear it with cudaMemset"),
    "memset_in_elements": ("error", "uninitialized_read", "multiply its count by sizeof(int)"),
    "never_copied": ("error", "uninitialized_read", "reads in[0], which is uninitialised"),
    "copy_in_elements": ("error", "uninitialized_read", "only 1,000 of the 4,000 bytes"),
    "unwritten_and_copied_on": ("error", "uninitialized_read", "cudaMalloc does not clear"),
    "wrong_pointer_back": ("error", "uninitialized_read", "Is it the right pointer"),
    "grid_rounded_down": ("error", "uninitialized_read", "rounded down"),
    "partly_written": ("warning", "uninitialized_read", "400 are uninitialised, from byte 3,600 on"),
    "local_array": ("error", "uninitialized_read", "reads counts["),
    "lane_has_left": ("error", "inactive_lane", "has returned"),
    "block_atomic": ("error", "race", "without _block"),
    "shared_race": ("error", "race", "__syncthreads()"),
    "global_race": ("error", "race", "atomicAdd"),
    "shuffle_for_barrier": ("warning", "race", "__syncwarp()"),
    "barrier_before_wait": ("error", "race", "Wait first"),
    "split_barrier": ("error", "race", "bar.arrive"),
    "mask_too_narrow": ("warning", "divergent_barrier", "leaves it out"),
    "division_by_zero": ("error", "division_by_zero", "by zero"),
    "printf_format": ("warning", "printf_format", "Use %f"),
    "two_streams": ("error", "race", "reads it in stream 2, and cudaMemcpyAsync at"),
    "event_too_early": ("error", "race", "cudaEventRecord after the first"),
    "non_blocking": ("error", "race", "cudaStreamNonBlocking"),
    "constant_in_use": ("error", "race", "the variable weights"),
    "same_work_twice": ("warning", "race", "the same work"),
    "freed_in_use": ("error", "race", "cudaFreeAsync frees it"),
    "source_changed": ("error", "race", "may still be reading it"),
    "wrong_stream_waited": ("warning", "unsynchronized", "in stream 1, may still be writing"),
    "malloc_in_elements": ("error", "out_of_bounds", "1,000 is n, the number of elements"),
    "malloc_of_the_wrong_type": ("error", "out_of_bounds", "2 bytes for each of n elements"),
    "by_reference": ("error", "out_of_bounds", "`by` is passed by reference"),
    "pointer_by_value": ("error", "out_of_bounds", "Pass it by reference"),
    "past_an_array": ("error", "out_of_bounds", "covers 44 bytes, and there are 40"),
    "past_a_malloc": ("error", "out_of_bounds", "4 bytes past the end of its source"),
    "free_of_pinned": ("error", "crash", "cudaFreeHost"),
    "host_double_free": ("error", "crash", "a second free"),
    "host_assertion": ("error", "crash", "a failed assert"),
}
CORRECT = """chunks interleaved atomics_in_two_streams events a_constant_for_each_stream source_reused padding
read_but_not_used pitched""".split()


def check(name, **options):
    return run_program(PROGRAM, [name], **{"check": True, "echo": False, "profile": False} | options)


def line_of(name):
    comments = [line.partition("  // ")[2].split(", ") for line in PROGRAM.read_text().splitlines()]
    return f"{PROGRAM.name}:{1 + next(place for place, names in enumerate(comments) if name in names)}"


@pytest.mark.parametrize("name", MISTAKES)
def test_a_hidden_mistake_is_found_once_and_explained(name):
    severity, kind, words = MISTAKES[name]
    mistakes = check(name).mistakes
    assert [(each.severity, each.kind, each.where) for each in mistakes] == [(severity, kind, line_of(name))], mistakes
    assert words in mistakes[0].message and "Guard the access" not in mistakes[0].message


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_program_is_left_in_peace(name):
    result = check(name)
    assert (result.exit_code, result.mistakes, result.leaks) == (0, (), 0)


def test_host_code_cannot_use_a_device_variable_by_its_name():
    as_argument, read, written = check("variable_as_argument", flags=["-DDEVICE_VARIABLES"]).mistakes
    assert "cudaGetSymbolAddress" in as_argument.message
    assert (read.where, written.where) == (line_of("variable_read"), line_of("variable_written"))
    assert "cudaMemcpyFromSymbol(&value, total" in read.message and "cudaMemcpyToSymbol(table" in written.message


def test_a_leak_is_a_note(capsys):
    result = check("leak", echo=True)
    assert (result.mistakes, result.leaks) == ((), 2) and "leaks 2 allocations" in repr(result)
    assert f"{line_of('leak')}: note: A leak: 8,000 bytes of device memory, in 2" in capsys.readouterr().out


def test_a_reset_does_not_bring_back_a_gpu_that_has_faulted():
    source = """__global__ void k(int* p) { *p = 1; }
    int main() { int* p; k<<<1, 1>>>(0); cudaDeviceSynchronize(); printf("%d ", cudaDeviceReset());
                 puts(cudaGetErrorName(cudaMalloc(&p, 4))); }"""
    assert run_source(source, echo=False, profile=False).output == "0 cudaErrorDevicesUnavailable\n"


def test_each_kind_of_wrong_format_is_warned_of():
    source = r"""__global__ void k(float x, size_t n, const char* text) {
        printf("%5.*f %zu %lld %s %p %c %hd 100%%\n", 2, x, n, 1ll, text, text, 'a', short(1)); printf("fine");
        printf("%f", int(x));
        printf("%d %d", n, 1);
        printf("%s", 'a');
        printf("%d %d", 1);
    }"""
    findings = gpulab.Kernel(source).check(1, 1, [1.0, 1, None])
    assert [(each.lines, each.fix[:8]) for each in findings] == [
        ((3,), "Use %d."),
        ((4,), "Use %lld"),
        ((5,), "Use %d."),
        ((6,), "Give it "),
    ]
