// Threads at stops, a mask of lanes for each warp, and what the lanes of a warp do together.

typedef struct {
  int (*serve)(Block *);  // runs the threads that wait there. A latch has none:
  s32 header;             // its threads go back to this stop,
  bool polls;             // at once, or if they may be waiting for other threads, when those cannot go on
} Stop;

#define END (STOPS - 1)
#define EACH_WARP for (u32 warp = 0, warps = block->warps; warp < warps; warp++)
#define EACH_LANE(mask) for (u32 rest = (mask), lane; rest && (lane = __builtin_ctz(rest), 1); rest &= rest - 1)
#define THREAD_AT(lane) const u32 t = 32 * warp + (lane); Thread *const me = block->threads + t
#define THREAD THREAD_AT(lane); u8 *const frame = me->frame; Saved *const saved = block->saved + t / WIDTH

#define BEGIN_REGION(stop)                          \
  const bool is_alone = has_one(block, stop);       \
  s64 longest = 0, work = 0;                        \
  block->is_awaited[stop] = 0
#define COUNT_STEPS(threads) longest = MAX(longest, steps); work += steps * threads
#define END_REGION block->steps += longest; block->work += work; block->has_moved = 1; return OK

INLINE u32 take(Block *block, s32 stop, u32 warp) {
  u32 lanes = block->waiting[stop][warp];
  block->waiting[stop][warp] = 0;
  return lanes;
}

INLINE void send(Block *block, s32 stop, u32 warp, u32 lanes) {
  block->waiting[stop][warp] |= lanes;
  block->is_awaited[stop] |= lanes;
}

static void move_all(Block *block, s32 from, s32 to) {
  block->is_awaited[from] = 0;
  EACH_WARP send(block, to, warp, take(block, from, warp));
  block->has_moved = 1;
}

INLINE bool has_one(Block *block, s32 stop) {
  u32 count = 0;
  EACH_WARP if ((count += __builtin_popcount(block->waiting[stop][warp])) > 1) return 0;
  return 1;
}

// Threads that have ended are never waited for.
INLINE u32 alive(Block *block, u32 warp) { return block->lanes[warp] & ~block->waiting[END][warp]; }

static bool has_everyone(Block *block, s32 stop) {
  EACH_WARP if (alive(block, warp) & ~block->waiting[stop][warp]) return 0;
  return 1;
}

// Those of the lanes whose members are all present. Without masks, the members are the whole warp.
static u32 ready_lanes(Block *block, u32 warp, u32 present, const s32 *members) {
  u32 absent = alive(block, warp) & ~present, ready = 0;
  if (!absent) return present;
  if (members) EACH_LANE(present) ready |= (u32)!(members[lane] & absent) << lane;
  return ready;
}

enum { UP, DOWN, BFLY, IDX };

// Whom a lane of a shuffle reads, or -1 if that is outside its segment of the warp.
INLINE s32 source_lane(int mode, s32 lane, s32 operand, s32 control) {
  s32 segment = control >> 8 & 31, first = lane & segment, bound = first | control & 31 & ~segment;
  operand &= 31;
  s32 source = mode == IDX ? first | operand & ~segment : mode == UP ? lane - operand : mode == DOWN ? lane + operand : lane ^ operand;
  return (mode == UP ? source >= bound : source <= bound) ? source : -1;
}

INLINE s32 term_exponent(f64 x, f64 smallest_normal) { return x == 0 ? -400 : exponent_of(MAX(ABS(x), smallest_normal)); }

// sums += left times right, which is transposed. Given the `smallest_normal` of the factors, sums are cut short as a
// tensor core's floats are: see tensor_rounding.py.
INLINE void multiply_matrices(const f64 *left, const f64 *right, f64 *sums, int rows, int columns, int depth, f64 smallest_normal) {
  s32 left_exponents[512], right_exponents[512];
  for (int k = 0; k < rows * depth; k++) left_exponents[k] = term_exponent(left[k], smallest_normal);
  for (int k = 0; k < columns * depth; k++) right_exponents[k] = term_exponent(right[k], smallest_normal);
#pragma nounroll
  for (int place = 0; place < rows * columns; place++) {
    int x = place / columns * depth, y = place % columns * depth;
    f64 addend = sums[place], total = 0;
    s32 top = term_exponent(addend, 0x1p-126), products = 0;
    for (int k = 0; k < depth; k++) total += left[x + k] * right[y + k];
    sums[place] = total + addend;
    if (!smallest_normal || !__builtin_isfinite(total + addend)) continue;
    for (int k = 0; k < depth; k++) top = MAX(top, left_exponents[x + k] + right_exponents[y + k]);
    f64 scale = two_to_the(25 - top);
    for (int k = 0; k < depth; k++) products += (s32)(left[x + k] * right[y + k] * scale);
    total = (to_integer(addend * scale, RZ) + products) * two_to_the(top - 25);
    sums[place] = products == 0 ? addend : BITS(f64, BITS(s64, total) & -(1ll << 29));
  }
}
