// For each type, an unsigned key that is larger the better the value is. A NaN is the best.

uvec2 uvec2_key(uvec2 x, bool wants_max) {
  return x ^ (wants_max ? uvec2(0u, 0x80000000u) : uvec2(0xFFFFFFFFu, 0x7FFFFFFFu));
}

uvec2 int_key(int x, bool wants_max) { return uvec2_key(widen(x), wants_max); }

uvec2 float_key(float x, bool wants_max) {
  int size = floatBitsToInt(x) & 0x7FFFFFFF;
  return is_nan(x) ? uvec2(0xFFFFFFFFu) : int_key(has_sign(x) ? -size : size, wants_max);
}
