// Runs blocks one by one, and adds up for each warp the counters that its threads leave behind: see counting.py.

typedef struct {
  s64 *blocks;
  u32 *of_threads;  // [counter, thread], for the block that is running
  f32 *of_warps;    // [block, warp, counter, the most of any lane or the sum of all]
  s64 block_count, counters, row_threads, work_left;
} Tally;

static void add_up_lanes(Block *block, Tally *tally, f32 *out) {
  EACH_WARP for (s64 counter = 0; counter < tally->counters; counter++) {
    const u32 *lanes = tally->of_threads + counter * tally->row_threads + warp * 32;
    u32 most = 0;
    u64 sum = 0;
    for (int lane = 0; lane < 32; lane++) most = MAX(most, lanes[lane]), sum += lanes[lane];
    *out++ = most;
    *out++ = sum;
  }
}

EXPORT int count(Launch *launch, u8 *scratch, Tally *tally) {
  Block *block = (Block *)scratch;
  u8 *shared = scratch + state_bytes(launch->block[0] * launch->block[1] * launch->block[2]);
  prepare(block, launch, shared, shared + launch->shared_bytes);
  for (; launch->blocks_done < tally->block_count; launch->blocks_done++) {
    launch->control->work_limit = tally->work_left;
    int status = start_block(block, tally->blocks[launch->blocks_done]);
    if (status == OK) status = run_block(block);
    if (status != OK) return status;
    add_up_lanes(block, tally, tally->of_warps + launch->blocks_done * block->warps * tally->counters * 2);
    tally->work_left -= block->work;
  }
  return OK;
}
