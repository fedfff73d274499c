// For kernels that go along the LENGTH elements of a line of `x`, four at a time.

// With `other` for the elements past the end.
vec4 within_row(vec4 quad, int j, float other) {
  if (rest(LENGTH, 4) == 0) return quad;
  return mix(vec4(other), quad, lessThan(j + ivec4(0, 1, 2, 3), ivec4(LENGTH)));
}

float sum_of(vec4 quad) { return (quad.x + quad.y) + (quad.z + quad.w); }

float peak_of(vec4 quad) {
  return maximum_float(maximum_float(quad.x, quad.y), maximum_float(quad.z, quad.w));
}

vec4 exp_of(vec4 x) { return vec4(exp_float(x.x), exp_float(x.y), exp_float(x.z), exp_float(x.w)); }

float row_sum(int lane, vec4 mine) { return all_reduce(lane, vec4(sum_of(mine)), false).x; }
