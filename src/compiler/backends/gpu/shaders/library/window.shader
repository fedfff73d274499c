// A window that slides over the image `x`. Positions are (y, x).

// The image that an output pixel belongs to, and where its window starts.
ivec3 window_of(int pixel) {
  int line = quotient(pixel, OUTPUTS_X);
  return ivec3(quotient(line, OUTPUTS_Y), rest(line, OUTPUTS_Y) * STRIDE_Y - PAD_Y,
               rest(pixel, OUTPUTS_X) * STRIDE_X - PAD_X);
}

ivec2 tap_position(ivec2 corner, int tap) {
  return corner + ivec2(quotient(tap, TAPS_X) * DILATION_Y, rest(tap, TAPS_X) * DILATION_X);
}

bool is_in_image(ivec2 at) { return uint(at.x) < uint(INPUTS_Y) && uint(at.y) < uint(INPUTS_X); }

vec4 pixel_quad(int image_line, ivec2 at, int channel) {
  return x_get4(image_line + at.x * INPUT_STRIDE_Y + at.y * INPUT_STRIDE_X, channel);
}
