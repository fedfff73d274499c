// A line is four channels of one output pixel, and its lanes share the taps.

uint result_bits(float value, int count) {
  if (FINDS_PEAK) return IS_INTEGER ? encode_int8(int(max(value, -128.0))) : encode_float32(value);
  float divisor = float(DIVISOR != 0 ? DIVISOR : count);
  if (!IS_INTEGER) return encode_float32(div_float(value, divisor));
  return encode_int8(quantize(value, div_float(RATIO, divisor), RESULT_ZERO));
}

void run(int group, int lane) {
  int line = line_of(group, lane);
  int pixel = quotient(line, CHANNEL_QUADS);
  int channel = 4 * rest(line, CHANNEL_QUADS);
  ivec3 window = window_of(pixel);
  vec4 so_far = vec4(FINDS_PEAK ? -INFINITY : 0.0);
  int count = 0;
  for (int tap = slice_of(lane); tap < TAPS_Y * TAPS_X; tap += LANES_Z) {
    ivec2 at = tap_position(window.yz, tap);
    if (is_in_image(at)) {
      vec4 values = pixel_quad(x_line(window.x), at, channel);
      so_far = join(so_far, FINDS_PEAK ? values : values - ZERO, FINDS_PEAK);
    }
    count += int(COUNTS_PADDING ? at.x < PADDED_HEIGHT && at.y < PADDED_WIDTH : is_in_image(at));
  }
  so_far = all_reduce(lane, so_far, FINDS_PEAK);
  if (!FINDS_PEAK) count = int(all_reduce(lane, vec4(count), false).x);

  if (!has_line(group, lane) || slice_of(lane) != 0) return;
  y_set_bits4(y_line(pixel), channel,
              uvec4(result_bits(so_far.x, count), result_bits(so_far.y, count),
                    result_bits(so_far.z, count), result_bits(so_far.w, count)));
}
