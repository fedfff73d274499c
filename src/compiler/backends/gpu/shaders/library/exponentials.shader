// Exponentials, logarithms and what is made of them. A GPU's own may lose half their digits, as its
// `log` does near 1, and need not pass on a NaN. The polynomials are Taylor's, except those of erf,
// which are least-squares fits for relative error.

// ln 2 in two parts, the first so short that its product with an exponent is exact.
const vec2 LN_2 = vec2(0.693359375, -2.12194440e-4);
const vec2 LOG2_E = vec2(1.4426950216293335, 1.9259630e-8);
const vec2 LOG10_E = vec2(0.4342944920063019, -1.0103050e-8);

// For a wide x: (e^r - 1, n), where x = r + n ln 2.
vec2 exp_parts(vec2 x) {
  float bounded = clamp(x.x, -105.0, 90.0);
  float n = roundEven(bounded * LOG2_E.x);
  precise float r = (bounded - n * LN_2.x) + ((bounded == x.x ? x.y : 0.0) - n * LN_2.y);
  float tail = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0 + r * (1.0 / 40320.0)));
  return vec2(r + r * r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * tail))), n);
}

float exp_wide(vec2 x) {
  vec2 parts = exp_parts(x);
  return is_nan(x.x) ? x.x : times_power_of_2(1.0 + parts.x, int(parts.y));
}

float exp_float(float x) { return exp_wide(vec2(x, 0.0)); }

float expm1_float(float x) {
  if (!(abs(x) < 17.0)) return exp_float(x) - 1.0;
  vec2 parts = exp_parts(vec2(x, 0.0));
  float power = times_power_of_2(1.0, int(parts.y));
  precise float result = power * parts.x + (power - 1.0);
  return result;
}

// For a positive, finite x = m 2^n, with ln m = 2 atanh((m - 1) / (m + 1)).
vec2 log_wide(float x) {
  int n = (floatBitsToInt(x) - 0x3F3504F3) >> 23;
  float m = intBitsToFloat(floatBitsToInt(x) - (n << 23));
  vec2 below = two_sum(m, 1.0);
  precise float above = m - 1.0;
  precise float s = above / below.x;
  float s_low = (residual(above, s, below.x) - s * below.y) / below.x;
  float z = s * s;
  float series = 2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0 + z * (2.0 / 9.0 + z * (2.0 / 11.0))));
  return add_wide(two_sum(float(n) * LN_2.x, float(n) * LN_2.y),
                  two_sum(2.0 * s, 2.0 * s_low + s * z * series));
}

float scaled_log(float x, vec2 factor) {
  if (x == 0.0) return -INFINITY;
  if (x < 0.0) return NAN;
  return is_finite(x) ? mul_wide(log_wide(x), factor).x : x;
}

float log_float(float x) { return scaled_log(x, vec2(1.0, 0.0)); }
float log2_float(float x) { return scaled_log(x, LOG2_E); }
float log10_float(float x) { return scaled_log(x, LOG10_E); }

float log1p_float(float x) {
  vec2 sum = two_sum(1.0, x);
  return log_float(sum.x) + (sum.y == 0.0 ? 0.0 : sum.y / sum.x);
}

// Small whole powers are products, so that those which a float can hold come out exact.
float positive_power(float x, float y) {
  if (x == 1.0) return 1.0;
  if (x == 0.0 || !is_finite(x) || !is_finite(y)) return (x > 1.0) == (y > 0.0) ? INFINITY : 0.0;
  if (y == 0.5) return sqrt_float(x);
  if (abs(y) > 128.0 || y != floor(y)) return exp_wide(mul_wide(log_wide(x), vec2(y, 0.0)));
  vec2 result = vec2(1.0, 0.0);
  vec2 square = vec2(x, 0.0);
  for (int bits = int(abs(y)); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = mul_wide(result, square);
    square = mul_wide(square, square);
  }
  return y < 0.0 ? div_float(1.0, result.x) : result.x;
}

float pow_float(float x, float y) {
  if (y == 0.0 || x == 1.0) return 1.0;
  bool is_whole = floor_float(y) == y;
  if (is_nan(x) || is_nan(y) || (x < 0.0 && is_finite(x) && !is_whole)) return NAN;
  bool is_odd = is_whole && floor_float(y * 0.5) != y * 0.5;
  return copysign_float(positive_power(abs(x), y), is_odd ? x : 1.0);
}

// e^x / 2, which may be finite where e^x is not.
float half_exp(float x) {
  vec2 parts = exp_parts(vec2(x, 0.0));
  return is_nan(x) ? x : times_power_of_2(1.0 + parts.x, int(parts.y) - 1);
}

float sinh_float(float x) {
  float e = expm1_float(abs(x));
  return copysign_float(abs(x) < 17.0 ? 0.5 * (e + e / (e + 1.0)) : half_exp(abs(x)), x);
}

float cosh_float(float x) { return half_exp(x) + half_exp(-x); }

float tanh_float(float x) {
  float e = expm1_float(2.0 * abs(x));
  return copysign_float(abs(x) > 10.0 ? 1.0 : div_float(e, e + 2.0), x);
}

float asinh_float(float x) {
  float t = abs(x);
  if (t > 4096.0) return copysign_float(log_float(t) + 0.6931472, x);
  return copysign_float(log1p_float(t + t * t / (1.0 + sqrt(1.0 + t * t))), x);
}

float acosh_float(float x) {
  if (x > 4096.0) return log_float(x) + 0.6931472;
  precise float t = x - 1.0;
  return x < 1.0 ? NAN : log1p_float(t + sqrt_float(t * (t + 2.0)));
}

float atanh_float(float x) {
  float t = abs(x);
  return t > 1.0 ? NAN : copysign_float(0.5 * log1p_float(div_float(2.0 * t, 1.0 - t)), x);
}

// For an x that is not negative, whose wide square is given as well.
float erfc_with_square(float x, vec2 square) {
  float t = div_float(1.0, 1.0 + 0.5 * x);
  float u = t - 0.5;
  float tail = -0.102932253 +
               u * (0.0975040656 + u * (0.0462015018 + u * (-0.0682030128 + u * 0.0129315483)));
  float fit =
      0.510791356 +
      u * (0.687160946 + u * (0.558943333 + u * (0.145742166 + u * (-0.172033686 + u * tail))));
  return t * fit * exp_wide(-square);
}

float erfc_float(float x) {
  float tail = erfc_with_square(abs(x), two_product(x, x));
  return x < 0.0 ? 2.0 - tail : tail;
}

float erf_float(float x) {
  if (!(abs(x) < 1.0)) return copysign_float(1.0 - erfc_float(abs(x)), x);
  float z = x * x;
  float tail = -0.0268536911 + z * (0.00518809889 + z * (-0.000800818932 + z * 7.8472591e-05));
  return x * (1.12837917 + z * (-0.376126256 + z * (0.112835822 + z * tail)));
}

float sigmoid_float(float x) {
  float e = exp_float(-abs(x));
  return div_float(x < 0.0 ? e : 1.0, 1.0 + e);
}

float silu_float(float x) { return x * sigmoid_float(x); }

float gelu_float(float x) {
  float tail = 0.5 * erfc_with_square(abs(x) * 0.70710678, 0.5 * two_product(x, x));
  return x * (x < 0.0 ? tail : 1.0 - tail);
}

// (1 + tanh u) / 2 is the sigmoid of 2u, which loses nothing to cancellation.
float gelu_tanh_float(float x) {
  return x * sigmoid_float(x * (1.5957691216 + 0.0713548163 * x * x));
}

float hardsigmoid_float(float x) {
  precise float result = clamp_float(x + 3.0, 0.0, 6.0) * (1.0 / 6.0);
  return result;
}

float hardswish_float(float x) { return x * hardsigmoid_float(x); }
