// Each lane has a run of its line. It totals the run, adds up the totals before it, and goes
// through the run again.

void run(int group, int lane) {
  if (LENGTH == 0) return;
  int line = line_of(group, lane);
  int start = x_line(line);
  int slice = slice_of(lane);
  int first = slice * ceil_quotient(LENGTH, LANES_Z);
  int end = min(first + ceil_quotient(LENGTH, LANES_Z), LENGTH);
  total sum = first_total(start);
  if (LANES_Z > 1) {
    total mine = sum;
    for (int i = first; i < end; i++) {
      mine = join(mine, lift(x_at(start + x_within(i))), false);
    }
    totals[lane] = mine;
    barrier();
    for (int back = slice; back > 0; back--) {
      sum = join(sum, totals[lane - back * slice_stride()], false);
    }
  }
  if (!has_line(group, lane)) return;
  for (int i = first; i < end; i++) {
    sum = join(sum, lift(x_at(start + x_within(i))), false);
    y_set(y_line(line), i, lower(sum));
  }
}
