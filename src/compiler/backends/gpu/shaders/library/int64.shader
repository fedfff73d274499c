// int64 as two words, the low one first. runtime/reference/scalar_ops.cpp defines each op.

uvec2 widen(int x) { return uvec2(x, x >> 31); }
bool is_negative(uvec2 a) { return int(a.y) < 0; }
bool is_below(uvec2 a, uvec2 b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }

int eq_int64(uvec2 a, uvec2 b) { return int(a == b); }
int ne_int64(uvec2 a, uvec2 b) { return int(a != b); }
int lt_int64(uvec2 a, uvec2 b) { return int(a.y != b.y ? int(a.y) < int(b.y) : a.x < b.x); }
int le_int64(uvec2 a, uvec2 b) { return 1 - lt_int64(b, a); }
uvec2 minimum_int64(uvec2 a, uvec2 b) { return lt_int64(a, b) != 0 ? a : b; }
uvec2 maximum_int64(uvec2 a, uvec2 b) { return lt_int64(a, b) != 0 ? b : a; }
uvec2 clamp_int64(uvec2 a, uvec2 b, uvec2 c) { return minimum_int64(maximum_int64(a, b), c); }
uvec2 relu_int64(uvec2 a) { return is_negative(a) ? uvec2(0u) : a; }

uvec2 and_int64(uvec2 a, uvec2 b) { return a & b; }
uvec2 or_int64(uvec2 a, uvec2 b) { return a | b; }
uvec2 xor_int64(uvec2 a, uvec2 b) { return a ^ b; }
uvec2 not_int64(uvec2 a) { return ~a; }

uvec2 add_int64(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
uvec2 sub_int64(uvec2 a, uvec2 b) { return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
uvec2 neg_int64(uvec2 a) { return sub_int64(uvec2(0u), a); }
uvec2 abs_int64(uvec2 a) { return is_negative(a) ? neg_int64(a) : a; }

uvec2 full_product(uint a, uint b) {
  uint low = (a & 0xFFFFu) * (b & 0xFFFFu);
  uint middle = (a >> 16) * (b & 0xFFFFu) + (low >> 16);
  uint other = (a & 0xFFFFu) * (b >> 16) + (middle & 0xFFFFu);
  return uvec2(a * b, (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16));
}

uvec2 mul_int64(uvec2 a, uvec2 b) {
  return full_product(a.x, b.x) + uvec2(0u, a.x * b.y + a.y * b.x);
}

// For a count below 64. A shift of a word by 32 is not defined, so it is done in two.
uvec2 shifted_up(uvec2 a, uint count) {
  uint n = count & 31u;
  return count < 32u ? uvec2(a.x << n, a.y << n | a.x >> 1 >> (31u - n)) : uvec2(0u, a.x << n);
}

uvec2 shifted_down(uvec2 a, uint count) {
  uint n = count & 31u;
  int high = int(a.y) >> n;
  return count < 32u ? uvec2(a.x >> n | a.y << 1 << (31u - n), high) : widen(high);
}

uvec2 shift_left_int64(uvec2 a, uvec2 b, uint width) {
  return b.y != 0u || b.x >= width ? uvec2(0u) : shifted_up(a, b.x);
}

uvec2 shift_right_int64(uvec2 a, uvec2 b, uint width) {
  return shifted_down(a, b.y != 0u || b.x >= width ? 63u : b.x);
}

// The quotient, rounded toward zero, and then the remainder.
uvec4 divide_int64(uvec2 a, uvec2 b) {
  if (b == uvec2(0u)) {
    raise(DIVISION_FAULT, uvec2(0u), 0, 0);
    return uvec4(0u);
  }
  uvec2 whole = abs_int64(a);
  uvec2 divisor = abs_int64(b);
  uvec2 left_over = uvec2(0u);
  if (whole.y == 0u && divisor.y == 0u) {
    left_over.x = whole.x % divisor.x;
    whole.x /= divisor.x;
  } else {
    for (int bit = 0; bit < 64; bit++) {
      left_over = shifted_up(left_over, 1u) | uvec2(whole.y >> 31, 0u);
      whole = shifted_up(whole, 1u);
      if (!is_below(left_over, divisor)) {
        left_over = sub_int64(left_over, divisor);
        whole.x |= 1u;
      }
    }
  }
  return uvec4(is_negative(a ^ b) ? neg_int64(whole) : whole,
               is_negative(a) ? neg_int64(left_over) : left_over);
}

uvec4 floor_divide_both(uvec2 a, uvec2 b) {
  uvec4 both = divide_int64(a, b);
  if (both.zw == uvec2(0u) || !is_negative(a ^ b)) return both;
  return uvec4(sub_int64(both.xy, widen(1)), add_int64(both.zw, b));
}

uvec2 div_int64(uvec2 a, uvec2 b) { return divide_int64(a, b).xy; }
uvec2 fmod_int64(uvec2 a, uvec2 b) { return divide_int64(a, b).zw; }
uvec2 floor_divide_int64(uvec2 a, uvec2 b) { return floor_divide_both(a, b).xy; }
uvec2 remainder_int64(uvec2 a, uvec2 b) { return floor_divide_both(a, b).zw; }

uvec2 pow_int64(uvec2 base, uvec2 exponent) {
  if (is_negative(exponent)) {
    if (abs_int64(base) != widen(1)) return uvec2(0u);
    return (exponent.x & 1u) != 0u ? base : widen(1);
  }
  uvec2 result = widen(1);
  uvec2 square = base;
  for (uvec2 bits = exponent; bits != uvec2(0u); bits = shifted_down(bits, 1u)) {
    if ((bits.x & 1u) != 0u) result = mul_int64(result, square);
    square = mul_int64(square, square);
  }
  return result;
}

// The bits that do not fit one word leave a mark in its last, so there is only one rounding.
float int64_to_float(uvec2 a) {
  uvec2 size = abs_int64(a);
  float result = float(size.x);
  if (size.y != 0u) {
    int dropped = findMSB(size.y) + 1;
    uvec2 raised = shifted_up(size, uint(32 - dropped));
    result = float(raised.y | uint(raised.x != 0u)) * intBitsToFloat((127 + dropped) << 23);
  }
  return is_negative(a) ? -result : result;
}

uvec2 float_to_int64(float x) {
  int exponent = exponent_of(x);
  if (exponent < 31) return widen(int(x));
  if (exponent >= 63) return uvec2(0u, 0x80000000u);
  uvec2 size = shifted_up(uvec2(significand_of(x), 0u), uint(exponent - 23));
  return has_sign(x) ? neg_int64(size) : size;
}
