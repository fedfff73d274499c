void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  int first = 4 * slice_of(lane);
  vec4 squares = vec4(0.0);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    vec4 values = x_get4(start, j);
    squares += values * values;
  }
  float scale = rsqrt_float(row_sum(lane, squares) / float(LENGTH) + EPSILON);

  if (!has_line(group, lane)) return;
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    y_set4(y_line(line), j, x_get4(start, j) * scale * gain_get4(gain_line(0), j));
  }
}
