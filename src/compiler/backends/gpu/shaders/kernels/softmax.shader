void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  int first = 4 * slice_of(lane);
  float peak = -INFINITY;
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    peak = maximum_float(peak, peak_of(within_row(x_get4(start, j), j, -INFINITY)));
  }
  peak = all_reduce(lane, vec4(peak), true).x;
  vec4 sums = vec4(0.0);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    sums += within_row(exp_of(x_get4(start, j) - peak), j, 0.0);
  }
  float sum = row_sum(lane, sums);

  if (!has_line(group, lane)) return;
  float norm = GIVES_LOG ? log_float(sum) : div_float(1.0, sum);
  for (int j = first; j < LENGTH; j += 4 * LANES_Z) {
    precise vec4 shifted = x_get4(start, j) - peak;
    y_set4(y_line(line), j, GIVES_LOG ? shifted - norm : exp_of(shifted) * norm);
  }
}
