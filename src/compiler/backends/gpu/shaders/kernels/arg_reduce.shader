// A total is the best key, and the first position that has it.

alias total = uvec4;

total join(total a, total b, bool finds_peak) {
  return is_below(a.xy, b.xy) || (a.xy == b.xy && b.z < a.z) ? b : a;
}

void run(int group, int lane) {
  int line = line_of(group, lane);
  int start = x_line(line);
  total best = total(key_at(start), 0u, 0u);
  for (int i = slice_of(lane); i < LENGTH; i += LANES_Z) {
    best = join(best, total(key_at(start + x_within(i)), i, 0u), true);
  }
  best = all_reduce(lane, best, true);
  if (has_line(group, lane) && slice_of(lane) == 0) y_put(y_line(line), best.zw);
}
