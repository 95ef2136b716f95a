"""Lesson 3: occupancy."""

blocks_by_hand = {"right": 6, "wrong": {7: "a little more", 16: "smallest"}}

pick_a_block_size = {
    "right": {"block": 256},
    "wrong": [{"block": 128}, {"block": 1024}, {"block": 256, "registers": 32}],
}
