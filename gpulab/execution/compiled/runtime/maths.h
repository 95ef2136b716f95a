// The maths that the C library lacks. math_library.py and special_functions.py, in the interpreter, explain each.

EXPORT struct { IMPORTS } library;  // functions of the C library, which Python fills in

#define PI 3.141592653589793

INLINE f64 sign_after_half_turns(f64 whole) { return 1 - 2 * ABS(library.fmod(whole, 2)); }

INLINE f64 sine_of_half_turns(f64 x) {
  f64 nearest = to_integer(x, RN), sine = library.sin(PI * (x - nearest)) * sign_after_half_turns(nearest);
  return sine == 0 ? x * 0 : sine;
}

INLINE f64 cosine_of_half_turns(f64 x) {
  f64 nearest = to_integer(x, RN);
  return library.sin(PI * (0.5 - ABS(x - nearest))) * sign_after_half_turns(nearest) + 0.0;
}

#define SLOPE 1.1283791670955126  // of erf, at 0

static f64 erfcx(f64 x) {
  if (x < 25) {
    x = MAX(x, -27);
    f64 shorter = (f32)x;
    return library.exp(shorter * shorter) * library.exp((x - shorter) * (x + shorter)) * library.erfc(x);
  }
  f64 total = 1;
  for (int k = 8; k > 0; k--) total = 1 - total * (k - 0.5) / x / x;
  return total * (SLOPE / 2) / x;
}

static f64 invert_erf(f64 y) {
  f64 t = y / SLOPE, x = t * (1 + t * t * (1 / 3.0 + t * t * 7 / 30));
  for (int step = 0; step < 2; step++) {
    f64 newton = (library.erf(x) - y) / SLOPE * library.exp(x * x);
    x -= newton / (1 + x * newton);
  }
  return COPYSIGN(x, y);
}

static f64 invert_erfc(f64 y) {
  f64 log_y = library.log(y), logarithm = library.log(y * (2 - y)) / 0.147;
  f64 middle = 2 / (PI * 0.147) + logarithm * 0.147 / 2, x = SQRT(SQRT(middle * middle - logarithm) - middle);
  for (int step = 0; step < 2; step++) {
    f64 scaled = erfcx(x), slope = -SLOPE / scaled, newton = (library.log(scaled) - x * x - log_y) / slope;
    x -= newton / (1 + newton * (x + slope / 2));
  }
  return y == 0 ? INFINITY : x;
}

static f64 erfinv(f64 y) { return ABS(y) <= 0.5 ? invert_erf(y) : COPYSIGN(invert_erfc(1 - ABS(y)), y); }
static f64 erfcinv(f64 y) { return ABS(1 - y) <= 0.5 ? invert_erf(1 - y) : COPYSIGN(invert_erfc(MIN(y, 2 - y)), 1 - y); }
