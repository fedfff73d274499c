// `affine_spanning` of format/quantization.h, given how far the row reaches above and below zero.
vec2 scale_and_zero_point(vec2 reach) {
  if (!is_finite(reach.x) || !is_finite(reach.y)) return vec2(NAN, 0.0);
  precise float span = div_float(reach.x, 255.0) + div_float(reach.y, 255.0);
  float scale = max(span, intBitsToFloat((127 - 100) << 23));
  return vec2(scale, min(roundEven(div_float(reach.y, scale)) - 128.0, 127.0));
}

void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  int first = 4 * slice_of(lane);
  vec4 reach = vec4(0.0);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    vec4 values = x_get4(start, j);
    reach = join(reach, vec4(peak_of(values), peak_of(-values), 0.0, 0.0), true);
  }
  vec2 affine = scale_and_zero_point(all_reduce(lane, reach, true).xy);

  if (!has_line(group, lane)) return;
  if (first == 0) {
    scales_put(scales_line(line), affine.x);
    zeros_put(zeros_line(line), affine.y);
  }
  float reciprocal = div_float(1.0, affine.x);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    vec4 values = x_get4(start, j);
    uvec4 bits = uvec4(0u);
    unrolled for (int i = 0; i < 4; i++) {
      bits[i] = encode_int8(quantize(values[i], reciprocal, affine.y));
    }
    y_set_bits4(y_line(line), j, bits);
  }
}
