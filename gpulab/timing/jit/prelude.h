// Python's meaning of the operations in which C differs. Every translation starts with this.

typedef long long Int;
typedef struct { char *data; Int shape[1]; } Array1;
typedef struct { char *data; Int shape[2]; } Array2;
typedef struct { char *data; Int shape[3]; } Array3;

#define SMALL static inline __attribute__((always_inline))

// The C library's own, which math.exp calls too. It is filled in when the library is loaded.
EXPORT double (*exp_function)(double) = 0;

// C rounds a quotient towards zero, and Python downwards. The processor would trap at a divisor of 0 or -1.
SMALL Int floor_divide(Int a, Int b) { return b == 0 || b == -1 ? a * b : a / b - (a % b != 0 && (a ^ b) < 0); }
SMALL Int modulo(Int a, Int b) { return a - floor_divide(a, b) * b; }

SMALL Int shift_left(Int a, Int bits) { return bits > 63 ? 0 : (Int)((unsigned long long)a << bits); }
SMALL Int shift_right(Int a, Int bits) { return a >> (bits > 63 ? 63 : bits); }
SMALL Int ceiling(double x) { return (Int)x + (x > (double)(Int)x); }

// A negative index counts from the end, and a slice stops at the ends.
SMALL Int position(Int index, Int length) { return index < 0 ? index + length : index; }
SMALL Int bound(Int index, Int length) {
  index = position(index, length);
  return index < 0 ? 0 : index > length ? length : index;
}
