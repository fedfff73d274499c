// Elements from their bits and back, as in base/scalar.h and base/half.h. Decoding an integer also
// wraps it to its dtype.

int decode_bool(uint bits) { return int(bits != 0u); }
int decode_uint8(uint bits) { return int(bits & 0xFFu); }
int decode_int8(uint bits) { return bitfieldExtract(int(bits), 0, 8); }
int decode_int16(uint bits) { return bitfieldExtract(int(bits), 0, 16); }
int decode_int32(uint bits) { return int(bits); }
uvec2 decode_int64(uvec2 bits) { return bits; }
float decode_bfloat16(uint bits) { return uintBitsToFloat(bits << 16); }
float decode_float32(uint bits) { return uintBitsToFloat(bits); }
uvec2 decode_float64(uvec2 bits) { return bits; }

uint encode_bool(int value) { return uint(value != 0); }
uint encode_uint8(int value) { return uint(value) & 0xFFu; }
uint encode_int8(int value) { return uint(value) & 0xFFu; }
uint encode_int16(int value) { return uint(value) & 0xFFFFu; }
uint encode_int32(int value) { return uint(value); }
uvec2 encode_int64(uvec2 value) { return value; }
uint encode_float32(float value) { return floatBitsToUint(value); }
uvec2 encode_float64(uvec2 value) { return value; }

uint encode_bfloat16(float value) {
  uint bits = floatBitsToUint(value);
  return is_nan(value) ? 0x7FC0u : (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16;
}

// The built-in conversions may round any way, and may drop subnormals, which small scales are.
float decode_float16(uint bits) {
  uint size = bits & 0x7FFFu;
  // With a branch here, SwiftShader runs out of memory compiling attention over a float16 cache.
  uint subnormal = floatBitsToUint(float(size) * 5.9604644775390625e-8);
  uint normal = (size << 13) + (size < 0x7C00u ? 112u << 23 : 224u << 23);
  uint widened = size < 0x400u ? subnormal : normal;
  return uintBitsToFloat(widened | (bits & 0x8000u) << 16);
}

uint encode_float16(float value) {
  uint size = floatBitsToUint(value) & 0x7FFFFFFFu;
  uint narrowed = uint(roundEven(min(uintBitsToFloat(size), 1.0) * 16777216.0));
  if (size >= 113u << 23) narrowed = (size - (112u << 23) + 0xFFFu + (size >> 13 & 1u)) >> 13;
  if (size >= 0x477FF000u) narrowed = size > 0x7F800000u ? 0x7E00u : 0x7C00u;
  return narrowed | floatBitsToUint(value) >> 16 & 0x8000u;
}

// format/quantization.h defines these two.
int quantize(float x, float reciprocal, float zero_point) {
  precise float rounded = roundEven(x * reciprocal) + zero_point;
  return is_nan(rounded) ? -128 : int(clamp(rounded, -128.0, 127.0));
}

float dequantize(int q, float scale, float zero_point) {
  precise float value = (float(q) - zero_point) * scale;
  return value;
}

// Four channels of a line of a panel. `first` is 0 or 4.
vec4 float16_values(uvec4 line, int first) {
  uvec2 pairs = first == 0 ? line.xy : line.zw;
  return vec4(decode_float16(pairs.x), decode_float16(pairs.x >> 16), decode_float16(pairs.y),
              decode_float16(pairs.y >> 16));
}

vec4 bfloat16_values(uvec4 line, int first) {
  uvec2 pairs = first == 0 ? line.xy : line.zw;
  return uintBitsToFloat(
      uvec4(pairs.x << 16, pairs.x & 0xFFFF0000u, pairs.y << 16, pairs.y & 0xFFFF0000u));
}

vec4 int8_values(uint bytes) { return vec4(ivec4(bytes) << ivec4(24, 16, 8, 0) >> 24); }

// Four values of each of four channels.
mat4 int8_block(uvec4 lanes) {
  ivec4 bytes = ivec4(lanes);
  return mat4(vec4(bytes << 24 >> 24), vec4(bytes << 16 >> 24), vec4(bytes << 8 >> 24),
              vec4(bytes >> 24));
}

// A nibble in the last bits of 2^23 is added to it, which is faster than converting.
vec4 nibble_values(uvec4 lanes) {
  precise vec4 values = uintBitsToFloat(lanes & 15u | 0x4B000000u) - 8388616.0;
  return values;
}

mat4 nibble_block(uvec4 lanes) {
  return mat4(nibble_values(lanes), nibble_values(lanes >> 8), nibble_values(lanes >> 16),
              nibble_values(lanes >> 24));
}

// Each channel's multiplier is the lowest byte of its word.
mat4 scaled_nibble_block(uvec4 lanes, uvec4 multipliers) {
  vec4 factors = vec4(ivec4(multipliers) << 24 >> 24);
  return mat4(nibble_values(lanes) * factors, nibble_values(lanes >> 8) * factors,
              nibble_values(lanes >> 16) * factors, nibble_values(lanes >> 24) * factors);
}
