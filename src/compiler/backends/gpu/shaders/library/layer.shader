// What becomes of the sums of a linear layer or a convolution.

// Four products of int8s are exact in a float. Their totals are not, and are then kept in ints.
const bool SUMS_INTEGERS = false;

// Each operation is rounded on its own, as runtime/reference/kernels.h says of integer sums.
vec4 rescale(sum4 sum, int scale_line, int group, int n) {
  precise vec4 factor = x_scale_of(scale_line) * sum_scales(group * COLUMNS + n);
  precise vec4 result = vec4(sum) * factor + bias_get4(bias_line(group), n);
  return result;
}

mat4 scaled_block(int n, int k) {
  mat4 values = w_block(w_line(0), n, k);
  vec4 factor = scales_channels(scales_line(0), n, quotient(k, GROUP_SIZE));
  return mat4(values[0] * factor, values[1] * factor, values[2] * factor, values[3] * factor);
}
