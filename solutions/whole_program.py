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
make_it_overlap["wrong"] |= {
    right.replace("0, streams[c]>>>", "0, streams[0]>>>"): "before it is ready",
    right.replace("DeviceToHost, streams[c]", "DeviceToHost, streams[(c + 1) % chunks]"): "before it is ready",
    right.replace("*= 2", "*= 3").replace('", right)', '", n)'): "copies from the GPU are wrong",
    right.replace("*= 2", "*= 1").replace("host[i] = i", "host[i] = 2 * i"): "copies to the GPU are wrong",
    right.replace("Async(from,", "Async(host,").replace('", right)', '", n)'): "whatever the GPU computes",
    right.replace("streams[c]);\n        twice", "streams[c]); cudaDeviceSynchronize();\n        twice").replace(
        "DeviceToHost, streams[c]);", "DeviceToHost, streams[c]); cudaStreamSynchronize(streams[c]);"
    ): "Not met: Kernels run during copies",
}

ALSO_RIGHT = {
    "make_it_overlap": [
        right.replace("chunks = 4", "chunks = 8").replace("cudaMemcpyHostToDevice", "cudaMemcpyDefault"),
        in_its_stream(starter).replace("cudaMalloc(", "cudaHostRegister(host, n * sizeof(int), 0); cudaMalloc("),
        "#include <assert.h>" + right.replace("right += host[i] == 2 * i;", "assert(host[i] == 2 * i), right++;"),
        # A stream for each engine, joined by events.
        right.replace(
            "HostToDevice, streams[c]);",
            """HostToDevice, streams[0]);
            cudaEvent_t in, done; cudaEventCreate(&in); cudaEventCreate(&done);
            cudaEventRecord(in, streams[0]); cudaStreamWaitEvent(streams[1], in);""",
        )
        .replace(
            "streams[c]>>>(on_gpu);",
            "streams[1]>>>(on_gpu); cudaEventRecord(done, streams[1]); cudaStreamWaitEvent(streams[2], done);",
        )
        .replace("DeviceToHost, streams[c]", "DeviceToHost, streams[2]"),
    ]
}
