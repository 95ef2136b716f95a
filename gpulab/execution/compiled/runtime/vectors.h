// WIDTH neighbouring lanes as one vector: see vectors.py. A predicate is a byte a lane, 0 or 1.

#define VECTOR(type) typedef type type##s __attribute__((ext_vector_type(WIDTH)))
VECTOR(s8); VECTOR(s16); VECTOR(s32); VECTOR(s64); VECTOR(f32);
VECTOR(u8); VECTOR(u16); VECTOR(u32); VECTOR(u64); VECTOR(f64);
typedef u8s bools;
typedef bool Bits __attribute__((ext_vector_type(WIDTH)));

static const u8 lane_numbers[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#define LANES AT(u8s, lane_numbers)
#define ALL_LANES (~0u >> 32 - WIDTH)
#define EACH_VECTOR(mask) for (u32 lane = 0; lane < 32; lane += WIDTH) if (((mask) >> lane & ALL_LANES) == ALL_LANES)

#define CONVERT(type, vector) __builtin_convertvector(vector, type)
#define BALLOT(predicates) (u32)BITS(unsigned _BitInt(WIDTH), CONVERT(Bits, predicates))
#define SAME_BITS(type, a, b) !RARELY(__builtin_reduce_or(BITS(type, a) ^ BITS(type, b)))
#define WRAPS(type, first, stride) RARELY(__builtin_add_overflow(first, (s64)(stride) * (WIDTH - 1), &(type){0}))

// A vector whose elements, results[k], are worked out one by one. clang makes that a few wide instructions if it can.
#define ELEMENT(type, vector) ((type *)&vector)[k]
#define EACH_ELEMENT(type, ...)                       \
  ({                                                  \
    type results[WIDTH];                              \
    _Pragma("clang loop unroll(disable)")             \
    for (u32 k = 0; k < WIDTH; k++) { __VA_ARGS__ }   \
    AT(type##s, results);                             \
  })
