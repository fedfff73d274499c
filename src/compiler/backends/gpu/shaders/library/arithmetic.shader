// Float ops that are exact or correctly rounded on a CPU. A GPU's own division and square root may
// be off by 3 in the last place, and models compare `x / 25` with 1, so both are corrected.
//
// A "wide" number is a double-float: a float, and a second for what the first could not hold.

vec2 two_sum(float a, float b) {
  precise float sum = a + b;
  precise float b_part = sum - a;
  precise float error = (a - (sum - b_part)) + (b - b_part);
  return vec2(sum, is_finite(error) ? error : 0.0);
}

// Halves of 12 bits multiply without rounding. `fma` would be shorter, but need not be fused.
vec2 two_product(float a, float b) {
  vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a, b)) & 0xFFFFF000u);
  precise vec2 low = vec2(a, b) - high;
  precise float product = a * b;
  precise float error = high.x * high.y - product + high.x * low.y + low.x * high.y + low.x * low.y;
  return vec2(product, is_finite(error) ? error : 0.0);
}

vec2 add_wide(vec2 a, vec2 b) {
  vec2 sum = two_sum(a.x, b.x);
  return two_sum(sum.x, sum.y + (a.y + b.y));
}

vec2 mul_wide(vec2 a, vec2 b) {
  vec2 product = two_product(a.x, b.x);
  if (!is_finite(product.x) || product.x == 0.0) return vec2(product.x, 0.0);
  return two_sum(product.x, product.y + (a.x * b.y + a.y * b.x));
}

// What is left of `a` after taking away `b` times `c`, which is close to it.
float residual(float a, float b, float c) {
  vec2 product = two_product(b, c);
  precise float difference = (a - product.x) - product.y;
  return difference;
}

float div_float(float a, float b) {
  // Division by more than 2^126 is not defined.
  precise vec2 pair = vec2(a, b) * (abs(b) > 1.0e37 ? 0.0625 : 1.0);
  precise float guess = pair.x / pair.y;
  precise float better = guess + residual(pair.x, guess, pair.y) / pair.y;
  // The residual of a tiny number would be subnormal.
  return is_finite(better) && abs(pair.x) > 1.0e-30 && abs(guess) > 1.0e-30 ? better : guess;
}

float sqrt_float(float x) {
  if (x < 0.0) return NAN;
  precise float guess = sqrt(x);
  // A whole step of Newton's overshoots, which matters where the root is all but a tie.
  precise float better = guess + 0.4999998 * residual(x, guess, guess) / guess;
  return is_finite(better) && x > 1.0e-30 ? better : guess;
}

float rsqrt_float(float x) {
  if (x == 0.0) return copysign_float(INFINITY, x);
  return x < 0.0 ? NAN : inversesqrt(x);
}

float minimum_float(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : min(a, b); }
float maximum_float(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : max(a, b); }
float clamp_float(float x, float low, float high) {
  return minimum_float(maximum_float(x, low), high);
}
float relu_float(float x) { return maximum_float(x, 0.0); }
float neg_float(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }
float abs_float(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7FFFFFFFu); }

float copysign_float(float size, float x) {
  return uintBitsToFloat(floatBitsToUint(size) & 0x7FFFFFFFu | floatBitsToUint(x) & 0x80000000u);
}

// From 2^23 on, every float is whole. Some drivers go through an int, which those may not fit.
bool has_fraction_bits(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) < 0x4B000000u; }
float floor_float(float x) { return has_fraction_bits(x) ? copysign_float(floor(x), x) : x; }
float ceil_float(float x) { return has_fraction_bits(x) ? copysign_float(ceil(x), x) : x; }
float round_float(float x) { return has_fraction_bits(x) ? copysign_float(roundEven(x), x) : x; }
float trunc_float(float x) { return has_fraction_bits(x) ? copysign_float(trunc(x), x) : x; }

int exponent_of(float x) { return int(floatBitsToUint(x) >> 23 & 0xFFu) - 127; }
uint significand_of(float x) { return floatBitsToUint(x) & 0x7FFFFFu | 0x800000u; }

// In two steps, so that `n` may be from -252 to 254.
float times_power_of_2(float x, int n) {
  int first = n >> 1;
  precise float result =
      x * intBitsToFloat((127 + first) << 23) * intBitsToFloat((127 + n - first) << 23);
  return result;
}

// Long division of the significands, eight bits at a time.
float fmod_float(float a, float b) {
  if (!is_finite(a) || is_nan(b) || exponent_of(b) == -127) return NAN;
  if (abs(a) < abs(b)) return a;
  uint left_over = significand_of(a) % significand_of(b);
  for (int bits = exponent_of(a) - exponent_of(b); bits > 0; bits -= 8) {
    left_over = (left_over << min(bits, 8)) % significand_of(b);
  }
  return copysign_float(times_power_of_2(float(left_over), exponent_of(b) - 23), a);
}

bool crosses_zero(float left_over, float b) {
  return left_over != 0.0 && has_sign(left_over) != has_sign(b);
}

float remainder_float(float a, float b) {
  float left_over = fmod_float(a, b);
  return crosses_zero(left_over, b) ? left_over + b : left_over;
}

float floor_divide_float(float a, float b) {
  if (b == 0.0) return a / b;
  float left_over = fmod_float(a, b);
  precise float whole =
      round_float(div_float(a - left_over, b)) - float(crosses_zero(left_over, b));
  return whole == 0.0 ? copysign_float(0.0, has_sign(a) != has_sign(b) ? -1.0 : 1.0) : whole;
}

float hypot_float(float a, float b) {
  if (abs(a) == INFINITY || abs(b) == INFINITY) return INFINITY;
  int exponent = clamp(max(exponent_of(a), exponent_of(b)), -126, 126);
  vec2 scaled = vec2(times_power_of_2(a, -exponent), times_power_of_2(b, -exponent));
  return times_power_of_2(sqrt_float(dot(scaled, scaled)), exponent);
}
