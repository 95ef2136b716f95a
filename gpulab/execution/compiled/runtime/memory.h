// The state of a running block, and the way from an address to its bytes. arrays.py and native.py fill in the structs.

#define AT(type, place) ((struct __attribute__((packed)) { type value; } *)(place))->value
#define COPY __builtin_memcpy
#define PAGE_BYTES 4096
#define STACK_BYTES (1 << 20)         // for the frames of calls
#define NATIVE_STACK_BYTES (1 << 18)  // that the C functions behind them may take
#define PRINTF_WORDS 4
#define MOST_PRINTED_WORDS 4096

enum { OK, FAULT, ENDLESS, STUCK, IRREGULAR, TOO_DEEP };  // why a block was given up
enum { READS, WRITES, UPDATES };
enum { UNTOUCHED, BEING_KEPT, KEPT };  // a page, and its copy

typedef struct {
  u64 base, size;
  u8 *data;
  u8 *backup, *pages;   // the old contents, and the state of each page. Null if it may not be written.
  u64 *read, *written;  // a bit for each granule that this core has touched. Null if there is only one core.
  u64 is_used;
} Array;

// What all cores share.
typedef struct {
  s64 next_block, end_block;  // a block that is given up becomes the end
  s64 step_limit;             // Python makes it negative to stop them
  s64 work_limit;             // of a block
  s64 first_silent_block;
} Control;

typedef struct {
  Control *control;
  s64 grid[3], block[3];
  s64 shared_bytes, dynamic_shared_bytes, total_shared_bytes, call_depth, blocks_a_turn;
  const u8 *parameters;
  s32 (*print)(void *block, s64 *words, s32 count);
  Array *arrays;  // in order of address
  s64 array_count;
  s64 *slots;
  s64 blocks_done, failed_block;
} Launch;

// An instruction's latest run of neighbouring accesses, which is not in the bitmap yet.
typedef struct {
  u64 start, end, *bitmap;
  Array *array;  // where its last address was found
} Site;

// The registers of one vector of threads, between regions.
typedef struct { SAVED_REGISTERS } Saved;

typedef struct {
  u16 index[3];
  u8 frame[FRAME_BYTES];
} Thread;

typedef struct {
  Launch launch;
  s64 number;
  s32 index[3];
  u32 warps, lanes[32];     // for each warp, the lanes that exist
  u32 waiting[STOPS][32];   // and those at each stop. The last stop is the end.
  u32 is_awaited[STOPS];    // whether any thread is there
  bool has_moved;
  s64 idle_passes;          // since memory last changed
  s64 steps, work;          // instructions so far: of threads in step, and of all added up
  s64 call_steps;
  s64 printed[MOST_PRINTED_WORDS];  // for printf: who prints what, and then the place of the call (printing.py)
  u32 place_end, frame_end;
  u8 *native_stack_end, *shared, *stack;
  struct { UNIFORM_REGISTERS } uniform;
  Array *slots[SLOTS + 1];
  Site sites[SITES];
  Saved saved[1024 / WIDTH];
  Thread threads[];
} Block;

// Whether `span` bytes from an offset lie within `size`, and the offset is a multiple of `unit`. The rotation turns a
// misaligned offset into a huge one.
INLINE bool fits(u64 offset, u64 unit, u64 span, u64 size) {
  u64 count = size >= span ? (size - span) / unit + 1 : 0;
  return !RARELY(__builtin_rotateright64(offset, __builtin_ctzll(unit)) >= count);
}

static __attribute__((noinline)) void copy_page(Array *array, u64 page) {
  u8 *state = array->pages + page, expected = UNTOUCHED;
  if (__atomic_compare_exchange_n(state, &expected, BEING_KEPT, 0, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
    u8 *restrict from = array->data + page * PAGE_BYTES, *restrict to = array->backup + page * PAGE_BYTES;
    for (u64 k = 0, size = MIN(array->size - page * PAGE_BYTES, PAGE_BYTES); k < size; k++) to[k] = from[k];
    __atomic_store_n(state, KEPT, __ATOMIC_RELEASE);
  }
  while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != KEPT) {}
}

// Comes before every write to global memory, so that the launch can be undone.
INLINE void keep_page(Array *array, u8 *pages, u64 offset) {
  if (RARELY(__atomic_load_n(pages + offset / PAGE_BYTES, __ATOMIC_ACQUIRE) != KEPT))
    copy_page(array, offset / PAGE_BYTES);
}

static __attribute__((noinline)) void start_run(Site *site, u64 *bitmap, u64 offset) {
  u64 bit = site->start / GRANULE_BYTES, end = (site->end + GRANULE_BYTES - 1) / GRANULE_BYTES;
  for (; site->bitmap && bit < end; bit = (bit | 63) + 1) site->bitmap[bit / 64] |= low_bits(MIN(end - bit, 64)) << bit % 64;
  site->bitmap = bitmap;
  site->start = site->end = offset;
}

INLINE void note(Site *site, u64 *bitmap, u64 offset, u64 size) {
  if (!bitmap) return;
  if (RARELY(offset != site->end)) start_run(site, bitmap, offset);
  site->end = offset + size;
}

static Array *array_at(Block *block, u64 address) {
  Array *first = block->launch.arrays;
  for (s64 count = block->launch.array_count; count > 1; count -= count / 2)
    if (first[count / 2].base <= address) first += count / 2;
  return first;
}

// Shared or local memory, as an array. Calls run one at a time, so all threads use the same stack for them.
INLINE Array on_chip(Block *block, Thread *me, u32 frame_end, u64 address) {
  const u64 shared = 0x0100010000000000, local = 0x0200010000000000;
  if (address >> 56 == 1) return (Array){shared, block->launch.shared_bytes, block->shared};
  if (address - local < FRAME_BYTES) return (Array){local, FRAME_BYTES, me->frame};
  return (Array){local, frame_end, block->stack};
}

INLINE bool is_on_chip(u64 address) { return (address >> 56) - 1 < 2; }

// The bytes at a generic address, or null.
static u8 *look_up(Block *block, Thread *me, u32 frame_end, Site *site, u64 address, u64 size, int verb) {
  if (address & size - 1) return 0;
  if (is_on_chip(address)) {
    Array memory = on_chip(block, me, frame_end, address);
    return fits(address - memory.base, 1, size, memory.size) ? memory.data + (address - memory.base) : 0;
  }
  Array *array = site->array;
  if (!array || address - array->base >= array->size) {
    array = site->array = array_at(block, address);
    array->is_used = 1;
    start_run(site, 0, -1);
  }
  u64 offset = address - array->base;
  if (!fits(offset, 1, size, array->size) || verb != READS && !array->pages) return 0;
  if (verb != READS) keep_page(array, array->pages, offset);
  note(site, verb == READS ? array->read : array->written, offset, size);
  return array->data + offset;
}

// For printf: copies the bytes at a generic address, as far as their array goes, and says how many they are.
EXPORT s64 peek(Block *block, s64 thread, u64 address, u8 *to, s64 most_bytes) {
  Array array = is_on_chip(address) ? on_chip(block, block->threads + thread, block->frame_end, address) : *array_at(block, address);
  u64 offset = address - array.base, size = offset < array.size ? MIN(array.size - offset, most_bytes) : 0;
  Site site = {0};
  COPY(to, array.data + offset, size);
  start_run(&site, array.read, offset);
  site.end += size;
  if (size) start_run(&site, 0, 0);
  return size;
}

static s32 print(Block *block, u32 t, u32 frame_end, s64 template, s64 arguments) {
  if (block->number >= __atomic_load_n(&block->launch.control->first_silent_block, __ATOMIC_RELAXED)) return 0;
  block->frame_end = frame_end;
  COPY(block->printed, ((s64[]){block->number, t, template, arguments}), 8 * PRINTF_WORDS);
  return block->launch.print(block, block->printed, block->place_end);
}

#define NOTE_PLACE(...)                                               \
  {                                                                   \
    s64 words[] = {__VA_ARGS__};                                      \
    block->place_end = place_start + sizeof words / 8;                \
    if (block->place_end > MOST_PRINTED_WORDS) return TOO_DEEP;       \
    COPY(block->printed + place_start, words, sizeof words);          \
  }

#define SHARED_MEMORY u8 *const shared = block->shared; const u64 shared_bytes = block->launch.shared_bytes
#define STEP_LIMIT __atomic_load_n(&block->launch.control->step_limit, __ATOMIC_RELAXED)
#define CHECK_STEPS if (RARELY(steps > STEP_LIMIT)) return ENDLESS

#define IN_KERNEL const u32 frame_start = 0, frame_end = FRAME_BYTES, depth = 0, place_start = PRINTF_WORDS
#define CALL_PARAMETERS Block *block, Thread *me, u32 t, u32 frame_start, u32 depth
#define ENTER_CALL(size, length)                      \
  u8 *const frame = block->stack + frame_start;       \
  const u32 frame_end = frame_start + size;           \
  const u32 place_start = block->place_end;           \
  s64 steps = block->call_steps + length + 1;         \
  CHECK_STEPS
#define NEW_FRAME(size)                                                                                       \
  if (depth >= block->launch.call_depth) return FAULT;                                                        \
  if ((u64)frame_end + size > STACK_BYTES || (u8 *)__builtin_frame_address(0) < block->native_stack_end)      \
    return TOO_DEEP;                                                                                          \
  u8 *callee = __builtin_memset(block->stack + frame_end, 0, size)
#define CALL(function)                                           \
  block->call_steps = steps;                                     \
  int status = function(block, me, t, frame_end, depth + 1);     \
  if (status != OK) return status;                               \
  steps = block->call_steps
