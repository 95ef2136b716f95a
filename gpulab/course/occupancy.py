"""The questions of lesson 3: occupancy."""

import gpulab
from gpulab.teaching import Advice, LaunchExercise, NumberExercise, Prediction

one_more_register = Prediction(
    "An SM has 65,536 registers. With 128 threads a block and 40 registers a thread, it holds 12 blocks. You edit the "
    "kernel, and it now needs 41. How many blocks does the SM hold?",
    choices={
        "Still 12, since 65,536 ÷ (128 × 41) is 12.5": """
            That is the division in many textbooks, but the hardware does not hand registers out one by one.""",
        "11": "It is worse than that: the thread is charged for more than the 41 that it asked for.",
        "10": "Registers come in eights, so 41 costs as much as 48, and 65,536 ÷ (128 × 48) is 10.7.",
    },
    answer="10",
)

tiny_blocks = Prediction(
    "Small blocks pack well. With 32 threads a block, few registers and no shared memory, how full is an H100's SM?",
    choices={
        "100%": "Its 64 warp slots would take 64 such blocks, but each block also needs a block slot.",
        "50%": "The SM has only 32 block slots, and 32 blocks of one warp fill half of its 64 warp slots.",
        "Under 2%, since an SM runs one block at a time": """
            That is a common belief, and false. An SM holds as many blocks as its resources allow.""",
    },
    answer="50%",
)

blocks_by_hand = NumberExercise(
    "On paper first: a kernel has 128 threads a block, 32 registers a thread, and 32 KiB of shared memory a block. "
    "How many blocks does an H100's SM hold?",
    answer=lambda: gpulab.occupancy("H100", 128, 32, 32 * 1024).blocks_per_sm,
    mistakes={
        7: "228 ÷ 32 is 7.1, but each block takes a little more shared memory than it asks for.",
        16: "Warp slots and registers allow 16, but the smallest of the four limits is the one that counts.",
    },
    hints=["Work out all four limits, and take the smallest.", "The system reserves 1 KiB for each block."],
    explanation="Each block takes 32 + 1 = 33 KiB, and 228 ÷ 33 rounds down to 6. That is 24 warps, or 37.5%.",
)

pick_a_block_size = LaunchExercise(
    """
    A kernel needs 80 registers a thread and 40 KiB of shared memory a block, whatever the block's size. Change the
    block size in the next cell so that an H100's SM holds as many warps as it can.""",
    starter={"block": 512, "registers": 80, "shared_bytes": 40 * 1024},
    rules={
        "The kernel keeps its registers and shared memory": lambda registers, shared_bytes: (
            registers == 80 and shared_bytes == 40 * 1024
        ),
        "No other block size gives more resident warps": lambda occupancy: occupancy.warps >= 24,
    },
    hints=[
        "Registers limit the warps, however they are grouped. Shared memory limits the blocks. Find both limits.",
        "There is room for 24 warps and for 5 blocks. Which numbers of blocks divide 24 evenly?",
    ],
    mistakes={
        "No other block size gives more resident warps": [
            Advice(
                "Shared memory allows only 5 blocks, and these are too small to use the registers. Try larger ones.",
                when=lambda occupancy, shared_bytes: shared_bytes == 40 * 1024 and occupancy.blocks_per_sm == 5,
            ),
            Advice(
                "Registers are left over that cannot hold a whole block more. Which blocks would use them all?",
                when=lambda registers, shared_bytes: (registers, shared_bytes) == (80, 40 * 1024),
            ),
        ]
    },
    explanation="""
        The registers hold 24 warps, and shared memory holds 5 blocks. So 4 blocks of 192 threads, 3 of 256, 2 of 384
        and 1 of 768 all reach 24 warps, and no block size can pass that.""",
)
