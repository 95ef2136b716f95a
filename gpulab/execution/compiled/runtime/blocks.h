// The scheduler: a core takes blocks in rising order, and in each it serves the earliest stop at which threads wait.

#define MOST_IDLE_PASSES 10000  // then the threads must be waiting for a later block, or for ever

static int run_block(Block *block) {
  Control *control = block->launch.control;
  for (;;) {
    block->has_moved = 0;
    for (s32 stop = 0; stop < END; stop++) {
      if (!block->is_awaited[stop]) continue;
      if (block->steps > STEP_LIMIT || block->work > control->work_limit) return ENDLESS;
      if (stops[stop].serve) {
        int status = stops[stop].serve(block);
        if (status != OK) return status;
      } else if (!stops[stop].polls) {
        if (block->number > __atomic_load_n(&control->end_block, __ATOMIC_RELAXED)) return ENDLESS;
        move_all(block, stop, stops[stop].header);
        block->steps++;
        stop = stops[stop].header - 1;
      }
    }
    if (has_everyone(block, END)) return OK;
    for (s32 stop = 0; stop < END; stop++)
      if (stops[stop].polls && block->is_awaited[stop]) {
        if (++block->idle_passes > MOST_IDLE_PASSES) return STUCK;
        move_all(block, stop, stops[stop].header);
        block->steps++;
      }
    if (!block->has_moved) return IRREGULAR;
  }
}

INLINE void clear(void *place, u64 size) {
  for (u64 k = 0; k < size; k++) ((u8 *)place)[k] = 0;
}

// Nothing is left over from the block before, or results would depend on which core ran it.
static int start_block(Block *block, s64 number) {
  s64 *grid = block->launch.grid;
  block->number = number;
  block->index[0] = number % grid[0];
  block->index[1] = number / grid[0] % grid[1];
  block->index[2] = number / grid[0] / grid[1];
  block->steps = block->work = block->idle_passes = 0;
  clear(block->shared, block->launch.shared_bytes);
  EACH_WARP {
    take(block, END, warp);
    send(block, 0, warp, block->lanes[warp]);
    if (FRAME_BYTES) EACH_LANE(block->lanes[warp]) clear(block->threads[32 * warp + lane].frame, FRAME_BYTES);
  }
  return begin_block(block);
}

static void prepare(Block *block, Launch *launch, u8 *shared, u8 *stack) {
  s64 *size = launch->block, threads = size[0] * size[1] * size[2];
  clear(block, __builtin_offsetof(Block, saved));
  block->launch = *launch;
  block->shared = shared;
  block->stack = stack;
  block->native_stack_end = (u8 *)__builtin_frame_address(0) - NATIVE_STACK_BYTES;
  block->warps = (threads + 31) / 32;
  for (int slot = 0; slot < SLOTS; slot++) block->slots[slot] = launch->arrays + launch->slots[slot];
  for (int site = 0; site < SITES; site++) block->sites[site].end = -1;
  for (u32 t = 0; t < threads; t++) {
    block->lanes[t / 32] |= 1u << t % 32;
    block->threads[t].index[0] = t % size[0];
    block->threads[t].index[1] = t / size[0] % size[1];
    block->threads[t].index[2] = t / size[0] / size[1];
  }
}

static int run_blocks(Block *block, Launch *launch) {
  Control *control = launch->control;
  for (;;) {
    s64 first = __atomic_fetch_add(&control->next_block, launch->blocks_a_turn, __ATOMIC_RELAXED);
    for (s64 number = first; number < first + launch->blocks_a_turn; number++) {
      s64 end = __atomic_load_n(&control->end_block, __ATOMIC_RELAXED);
      if (number >= end) return OK;
      int status = start_block(block, number);
      if (status == OK) status = run_block(block);
      if (status != OK) {
        launch->failed_block = number;
        while (number < end && !__atomic_compare_exchange_n(&control->end_block, &end, number, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
        return status;
      }
      __atomic_store_n(&launch->blocks_done, launch->blocks_done + 1, __ATOMIC_RELAXED);
    }
  }
}

INLINE u64 state_bytes(s64 threads) { return (sizeof(Block) + threads * sizeof(Thread) + 63) / 64 * 64; }

EXPORT s64 scratch_bytes(s64 threads, s64 shared_bytes) { return state_bytes(threads) + shared_bytes + STACK_BYTES; }

// One core's share of a launch.
EXPORT int work(Launch *launch, u8 *scratch) {
  Block *block = (Block *)scratch;
  u8 *shared = scratch + state_bytes(launch->block[0] * launch->block[1] * launch->block[2]);
  prepare(block, launch, shared, shared + launch->shared_bytes);
  int status = run_blocks(block, launch);
  for (int site = 0; site < SITES; site++) start_run(block->sites + site, 0, 0);
  return status;
}
