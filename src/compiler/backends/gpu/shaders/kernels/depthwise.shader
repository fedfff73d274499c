// An invocation has four channels of SPAN neighbouring pixels, and loads each input once for all.

vec4 input_quad(int image, ivec2 at, int channel) {
  if (!is_in_image(at)) return vec4(0.0);
  return pixel_quad(x_line(image), at, channel) - float(zero_of(image));
}

void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int quads = ceil_quotient(COLUMNS, 4);
  int channel = 4 * rest(item, quads);
  int first = SPAN * rest(quotient(item, quads), SPANS);
  int pixel = quotient(item, quads * SPANS) * OUTPUTS_X + first;
  ivec3 window = window_of(pixel);

  sum4 sums[SPAN];
  unrolled for (int p = 0; p < SPAN; p++) { sums[p] = sum4(0); }
  for (int tap = 0; tap < TAPS_Y * TAPS_X; tap += SPAN_TAPS) {
    ivec2 corner = tap_position(window.yz, tap);
    vec4 weights[SPAN_TAPS];
    unrolled for (int t = 0; t < SPAN_TAPS; t++) {
      weights[t] = w_channels(w_line(tap + t), channel, 0);
    }
    unrolled for (int c = 0; c < (SPAN - 1) * SPAN_STRIDE + SPAN_TAPS; c++) {
      vec4 value = input_quad(window.x, corner + ivec2(0, c), channel);
      unrolled for (int p = 0; p < SPAN; p++) {
        int t = c - p * SPAN_STRIDE;
        if (t >= 0 && t < SPAN_TAPS) sums[p] += sum4(value * weights[clamp(t, 0, SPAN_TAPS - 1)]);
      }
    }
  }
  unrolled for (int p = 0; p < SPAN; p++) {
    if (first + p < OUTPUTS_X) write(pixel + p, channel, rescale(sums[p], window.x, 0, channel));
  }
}
