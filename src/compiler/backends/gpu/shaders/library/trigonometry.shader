// A GPU's own sine is good to 2^-11, and only within one turn. Rotary embeddings need far more.

const vec2 HALF_PI = vec2(1.5707963705062866, -4.371139e-8);

// The bits of 2 / pi, after a word of zeros.
uint TWO_OVER_PI[8] = uint[8](0u, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u, 0xF534DDC0u, 0xDB629599u,
                              0x3C439041u, 0xFE5163ABu);

uint two_over_pi_from(int bit) {
  return shifted_up(uvec2(TWO_OVER_PI[(bit >> 5) + 1], TWO_OVER_PI[bit >> 5]), uint(bit & 31)).y;
}

// For a finite x that is not negative: (r, n), where x = r + n pi / 2 modulo a turn. It multiplies
// by just those bits of 2 / pi that bear on the fraction and on n (Payne and Hanek's method).
vec2 quarter_turns(float x) {
  if (x < 0.785) return vec2(x, 0.0);
  int first = exponent_of(x) + 7;
  uint m = significand_of(x);
  uvec2 turns = add_int64(
      full_product(m, two_over_pi_from(first + 32)),
      uvec2(full_product(m, two_over_pi_from(first + 64)).y, m * two_over_pi_from(first)));
  uint n = (turns.y + 0x20000000u) >> 30;
  float fraction = times_power_of_2(int64_to_float(turns - uvec2(0u, n << 30)), -62);
  return vec2(fraction * HALF_PI.x + fraction * HALF_PI.y, float(n));
}

// The sine and the cosine of the size of x.
vec2 sine_and_cosine(float x) {
  if (!is_finite(x)) return vec2(NAN);
  vec2 reduced = quarter_turns(abs(x));
  float r = reduced.x;
  float z = r * r;
  float s =
      r + r * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z * (1.0 / 362880.0))));
  float c = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 +
                                                     z * (1.0 / 40320.0 - z * (1.0 / 3628800.0)))));
  vec2 both = (int(reduced.y) & 1) != 0 ? vec2(c, -s) : vec2(s, c);
  return (int(reduced.y) & 2) != 0 ? -both : both;
}

float odd(float value, float x) { return has_sign(x) ? neg_float(value) : value; }
float sin_float(float x) { return odd(sine_and_cosine(x).x, x); }
float cos_float(float x) { return sine_and_cosine(x).y; }

float tan_float(float x) {
  vec2 both = sine_and_cosine(x);
  return odd(div_float(both.x, both.y), x);
}

// It is brought to within tan(pi / 8) of zero, where ten terms of Taylor's series are enough.
float atan_float(float x) {
  float t = abs(x);
  float eighths = t > 2.4142135 ? 2.0 : t > 0.41421357 ? 1.0 : 0.0;
  float r = eighths == 2.0 ? div_float(-1.0, t) : eighths == 1.0 ? div_float(t - 1.0, t + 1.0) : t;
  float series = 0.0;
  unrolled for (int n = 19; n > 1; n -= 2) { series = r * r * (1.0 / float(n) - series); }
  precise float angle = 0.5 * eighths * HALF_PI.x + (r + (0.5 * eighths * HALF_PI.y - r * series));
  return copysign_float(angle, x);
}

float atan2_float(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NAN;
  float angle = y == 0.0 ? 0.0 : atan_float(abs(y) == abs(x) ? 1.0 : div_float(abs(y), abs(x)));
  precise float mirrored = 2.0 * HALF_PI.x - (angle - 2.0 * HALF_PI.y);
  return copysign_float(has_sign(x) ? mirrored : angle, y);
}

// Of the angle whose sine is x.
float cosine_from(float x) {
  precise float square = (1.0 - x) * (1.0 + x);
  return sqrt_float(square);
}

float asin_float(float x) { return atan2_float(x, cosine_from(x)); }
float acos_float(float x) { return atan2_float(cosine_from(x), x); }
