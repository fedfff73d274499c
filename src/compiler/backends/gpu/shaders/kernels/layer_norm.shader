// The second pass also sums what the first mean missed, which matters when it dwarfs the spread.

void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  int first = 4 * slice_of(lane);
  vec4 sums = vec4(0.0);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    sums += x_get4(start, j);
  }
  float mean = row_sum(lane, sums) / float(LENGTH);

  vec4 squares = vec4(0.0);
  sums = vec4(0.0);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    precise vec4 offsets = within_row(x_get4(start, j) - mean, j, 0.0);
    sums += offsets;
    squares += offsets * offsets;
  }
  vec4 moments =
      all_reduce(lane, vec4(sum_of(sums), sum_of(squares), 0.0, 0.0), false) / float(LENGTH);
  float scale = rsqrt_float(relu_float(moments.y - moments.x * moments.x) + EPSILON);

  if (!has_line(group, lane)) return;
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    precise vec4 centred = x_get4(start, j) - mean - moments.x;
    y_set4(y_line(line), j,
           centred * scale * gain_get4(gain_line(0), j) + bias_get4(bias_line(0), j));
  }
}
