"""The questions of lesson 4: hiding latency."""

from gpulab.teaching import NumberExercise, Prediction

twice_the_warps = Prediction(
    "`daxpy` runs with 8 resident warps on each SM. You allow 16. The SMs, their arithmetic units and the memory are "
    "the same as before. What happens to the time?",
    choices={
        "It stays the same, since the same hardware does the same work": """
            It would, if that hardware were busy. But it stands idle while the warps wait for memory.""",
        "It nearly halves": "The warps mostly wait, and twice as many can wait at the same time.",
        "It rises, since the SM must switch between more warps": """
            On a CPU, a switch of threads is costly. On a GPU it is free, as you will see below.""",
    },
    answer="It nearly halves",
)

warps_to_stay_busy = NumberExercise(
    "In some kernel, each warp issues instructions for 50 cycles, then waits 600 cycles for a load, and so on. How "
    "many such warps does one scheduler need if it is to issue in every cycle?",
    answer=13,
    mistakes={12: "Twelve others fill the wait. Count the warp that is waiting, too."},
    hints="While one warp waits, the others must supply 600 cycles of work, at 50 each.",
    explanation="600 ÷ 50 = 12 warps cover the wait of a thirteenth. A scheduler with 16 slots can do that.",
)

threads_to_saturate = NumberExercise(
    "A GPU's memory delivers 2,000 GB/s with a latency of 400 ns. Each thread of a kernel loads two `float`s and then "
    "waits for them. By Little's law, how many threads must be waiting at once to keep the memory busy?",
    answer=100_000,
    tolerance=0.02,
    unit="threads",
    mistakes={
        800_000: "That is the number of bytes in flight. Each thread supplies several of them.",
        200_000: "Each thread has two loads in flight, not one.",
        50_000: "A `float` is 4 bytes; it is a `double` that has 8.",
        3_125: "That is the number of warps. Each has 32 threads.",
    },
    hints=["Bytes in flight = bandwidth × latency.", "1 GB/s is 1 byte a nanosecond."],
    explanation="2,000 bytes a nanosecond × 400 ns = 800,000 bytes in flight, and each thread supplies 8.",
)
