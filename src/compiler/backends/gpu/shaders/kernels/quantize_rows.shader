// `affine_spanning` of format/quantization.h, given how far the row reaches above and below zero.
vec2 scale_and_zero_point(vec2 reach) {
  if (!is_finite(reach.x) || !is_finite(reach.y)) return vec2(NAN, 0.0);
  precise float span = div_float(reach.x, 255.0) + div_float(reach.y, 255.0);
  float scale = max(span, intBitsToFloat((127 - 100) << 23));
  return vec2(scale, min(roundEven(div_float(reach.y, scale)) - 128.0, 127.0));
}

// The first two stages of `hadamard_transform`.
vec4 mixed(vec4 v) {
  precise vec4 pairs = vec4(v.x + v.y, v.x - v.y, v.z + v.w, v.z - v.w);
  precise vec4 result = vec4(pairs.xy + pairs.zw, pairs.xy - pairs.zw);
  return result;
}

uvec4 levels_of(vec4 values, float reciprocal, float zero_point) {
  uvec4 bits = uvec4(0u);
  unrolled for (int i = 0; i < 4; i++) {
    bits[i] = encode_int8(quantize(values[i], reciprocal, zero_point));
  }
  return bits;
}

// A lane takes PIECE vec4s at a time, which are a block if the op rotates. The first pass finds the
// row's range, and the second rounds it.
void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  int first = 4 * PIECE * slice_of(lane);
  vec2 affine = vec2(1.0, 0.0);
  unrolled for (int turn = 0; turn < 2; turn++) {
    float reciprocal = div_float(1.0, affine.x);
    vec4 reach = vec4(0.0);
    for (int j = first; j < LENGTH; j += 4 * PIECE * LANES_Z) {
      // With a constant count, a driver would unroll all of this, and take seconds to compile it.
      int count = min(PIECE, (LENGTH - j + 3) >> 2);
      bool rotates = ROTATES && j + 4 * PIECE <= LENGTH;
      vec4 quads[PIECE];
      for (int n = 0; n < count; n++) {
        precise vec4 values = x_get4(start, j + 4 * n) * factors_from(j + 4 * n);
        quads[n] = rotates ? mixed(values) : values;
      }
      for (int apart = 1; rotates && apart < count; apart *= 2) {
        for (int pair = 0; 2 * pair < count; pair++) {
          int n = pair + (pair & -apart);
          precise vec4 sum = quads[n] + quads[n + apart];
          precise vec4 difference = quads[n] - quads[n + apart];
          quads[n] = sum;
          quads[n + apart] = difference;
        }
      }
      for (int n = 0; n < count; n++) {
        if (turn == 0) {
          reach = join(reach, vec4(peak_of(quads[n]), peak_of(-quads[n]), 0.0, 0.0), true);
        } else if (has_line(group, lane)) {
          y_set_bits4(y_line(line), j + 4 * n, levels_of(quads[n], reciprocal, affine.y));
        }
      }
    }
    if (turn == 0) affine = scale_and_zero_point(all_reduce(lane, reach, true).xy);
  }
  if (first == 0 && has_line(group, lane)) {
    scales_put(scales_line(line), affine.x);
    zeros_put(zeros_line(line), affine.y);
  }
}
