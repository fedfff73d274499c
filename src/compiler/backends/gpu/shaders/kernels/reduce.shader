void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  total sum = first_total(start);
  for (int i = slice_of(lane); i < LENGTH; i += LANES_Z) {
    sum = join(sum, lift(x_at(start + x_within(i))), false);
  }
  sum = all_reduce(lane, sum, false);
  if (has_line(group, lane) && slice_of(lane) == 0) y_put(y_line(line), lower(sum));
}
