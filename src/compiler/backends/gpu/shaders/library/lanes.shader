// LANES_Z invocations share a line of work, and a workgroup has several lines. Each has a `total`
// of its slice, and `join` makes one of two. A kernel may define its own.

alias total = vec4;

total join(total a, total b, bool finds_peak) {
  if (!finds_peak) return a + b;
  return vec4(maximum_float(a.x, b.x), maximum_float(a.y, b.y), maximum_float(a.z, b.z),
              maximum_float(a.w, b.w));
}

shared total totals[INVOCATIONS];

// How far apart the lanes of one line are.
int slice_stride() { return SHARERS_ARE_ADJACENT ? 1 : LANES_X * LANES_Y; }
int slice_of(int lane) { return rest(quotient(lane, slice_stride()), LANES_Z); }

int wanted_line(int group, int lane) {
  return item_of(group, SHARERS_ARE_ADJACENT ? quotient(lane, LANES_Z) : rest(lane, LANES_X));
}

// Lanes past the last line must still reach each barrier, so they repeat it and store nothing.
int line_of(int group, int lane) { return min(wanted_line(group, lane), LINES - 1); }
bool has_line(int group, int lane) { return wanted_line(group, lane) < LINES; }

// Every lane of the workgroup must call this. Each gets the total of its line.
total all_reduce(int lane, total mine, bool finds_peak) {
  if (LANES_Z == 1) return mine;
  int slice = slice_of(lane);
  total so_far = mine;
  totals[lane] = mine;
  barrier();
  unrolled for (int reach = LANES_Z / 2; reach > 0; reach /= 2) {
    if (slice < reach) {
      so_far = join(so_far, totals[lane + reach * slice_stride()], finds_peak);
      totals[lane] = so_far;
    }
    barrier();
  }
  so_far = totals[lane - slice * slice_stride()];
  barrier();
  return so_far;
}
