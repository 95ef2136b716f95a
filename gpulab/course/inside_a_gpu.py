"""The questions of lesson 1: inside a GPU."""

from gpulab.teaching import NumberExercise, Prediction

many_threads = Prediction(
    "On an H100, 32 threads of this kernel take 20 µs. How long do 16,896 threads take, which is 528 times the work?",
    choices={
        "About 20 µs": "The H100 has 16,896 lanes for this arithmetic. With 32 threads, nearly all of them stood idle.",
        "About 80 µs": """
            That would be right if each of the chip's 132 SMs ran only 32 threads at a time. Each has 128 lanes.""",
        "About 10,000 µs": "That is what one processor core would need, doing the threads one after another.",
    },
    answer="About 20 µs",
)

cuda_cores = Prediction(
    "An RTX 5070 is sold as having 6,144 “CUDA cores”, and a desktop CPU has 14 cores. What on the GPU is most like "
    "one CPU core?",
    choices={
        "A CUDA core": """
            A CUDA core is one lane of arithmetic. It fetches no instructions and takes no decisions. Counted that
            way, a CPU core with two 8-lane vector units would be 16 cores.""",
        "An SM, of which it has 48": "An SM fetches instructions, schedules them and has its own registers and cache.",
        "The whole chip, since one instruction drives all its threads": """
            One instruction drives 32 threads. Each such group goes through the program at its own pace.""",
    },
    answer="An SM, of which it has 48",
)

peak_arithmetic = NumberExercise(
    "An RTX 4090 has 128 SMs, each with 128 FP32 lanes, and runs at 2.52 GHz. What is its peak FP32 rate?",
    answer=82.6,
    tolerance=0.02,
    unit="TFLOP/s",
    mistakes={
        41.3: "That counts multiply-adds. Each is two operations: a multiplication and an addition.",
        0.645: "That is one SM.",
        82_575: "That is in GFLOP/s. A TFLOP/s is a thousand of those.",
    },
    hints="Lanes × clock × 2. A TFLOP/s is 10¹² operations a second.",
    explanation="16,384 × 2.52 GHz × 2. That beats an H100, whose lead is in bandwidth, FP64 and tensor cores.",
)

time_to_add = NumberExercise(
    "The RTX 4090's memory bus is 384 bits wide, and each wire carries 21 Gb/s. What is the least time in which it can "
    "compute `c[i] = a[i] + b[i]` for 100 million floats of 4 bytes?",
    answer=1.19,
    tolerance=0.03,
    unit="ms",
    mistakes={
        0.397: "That moves one array. Two are read and one is written.",
        0.794: "That reads `a` and `b`. Writing `c` uses the same bus.",
        0.149: "The wires carry bits, and a byte is eight of them.",
        0.00242: "That is how long the arithmetic would take at the peak rate. The numbers have to be fetched too.",
    },
    hints=["Bandwidth = width × rate ÷ 8.", "Each element moves 12 bytes: two floats in and one out."],
    explanation="""
        1.2 GB at 1,008 GB/s. The additions alone would take about 2.4 µs, a five-hundredth of that. Many kernels
        are like this, and so much of this course is about memory.""",
)
