"""The questions of lesson 14: is the GPU worth it?"""

from gpulab.teaching import NumberExercise, Prediction

adding_matrices = Prediction(
    "Two matrices of 2,048 × 2,048 floats lie in ordinary memory, and you want their sum there too. The H100's kernel "
    "takes 18 µs, and a CPU that streams 30 GB/s takes 1,700 µs. Which is quicker in all?",
    choices={
        "The GPU, by about 90 times": "That compares the CPU with the kernel. The matrices are not on the GPU yet.",
        "The GPU, but only for still larger matrices": """
            A sum does one addition for every 12 bytes at any size, so the copies grow exactly as fast as the work.""",
        "The CPU, by several times": "The CPU can add the numbers in less time than it takes to send them.",
    },
    answer="The CPU, by several times",
)

time_on_the_wire = NumberExercise(
    "A laptop's GPU has a PCIe 4.0 x8 link. Each lane carries 16 gigabits a second, of which 128 bits in 130 are data. "
    "What is the least time in which 1 GB can be copied to it?",
    answer=63.5,
    tolerance=0.03,
    unit="ms",
    mistakes={
        7.93: "The lanes carry bits, and a byte is eight of them.",
        31.7: "That needs 16 lanes, or both directions at once. A copy uses eight lanes, one way.",
    },
    hints="Rate = lanes × 16 Gb/s × 128/130 ÷ 8.",
    explanation="The link carries 15.75 GB/s. Packet headers come off that, and pageable memory is slower still.",
)

steps_to_break_even = NumberExercise(
    "One step of a simulation takes 5 ms on the CPU and 1 ms on the GPU. Copying its data to the GPU takes 21 ms, and "
    "so does copying it back. What is the least number of steps between the copies for which the GPU is quicker?",
    answer=11,
    mistakes={
        6: "That pays for one copy. The results have to come back as well.",
        9: "That treats the GPU's steps as free. Each saves 5 − 1 ms.",
        10: "After 10 steps it is 52 ms against 50.",
        10.5: "That is where the two tie. Steps come whole.",
    },
    hints=["Each step on the GPU saves 4 ms.", "The savings must exceed both copies."],
    explanation="42 + 11 × 1 = 53 ms, against 55. Copy after every step instead, and the GPU is over 8 times slower.",
)
