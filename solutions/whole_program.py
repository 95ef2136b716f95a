"""Lesson 16: a whole program."""

from gpulab.course import whole_program as lesson

pipeline_time = {"right": 9, "wrong": {8: "first", 12: "too high"}}


def pinned(source):
    return source.replace(
        "*host = (int*)malloc(n * sizeof(int));", "*host;\n    cudaMallocHost(&host, n * sizeof(int));"
    )


def in_its_stream(source):
    return source.replace("256>>>", "256, 0, streams[c]>>>")


starter = lesson.make_it_overlap.starter
right = pinned(in_its_stream(starter))

make_it_overlap = {
    "right": right,
    "wrong": {
        pinned(starter): "The default stream waits",
        in_its_stream(starter): "pageable memory",
        right.replace("cudaDeviceSynchronize();", ""): "may still be writing",
        right.replace(">>>(on_gpu)", ">>>(device)"): "does not print",
    },
}
