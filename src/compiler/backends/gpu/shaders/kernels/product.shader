// Each of a batch of matrices [ROW_COUNT, K] times one [K, COLUMNS]. In a convolution, a
// batch is a group, a row is a pixel, and each tap of the window adds a K of its own.
//
// An invocation keeps ROWS x QUADS quads of sums in registers, and takes four terms in each step.
// Its neighbours read the same operands, so those come from the cache. Where that leaves too few
// invocations, as with a single row, LANES_Z of them share the steps.

const bool SHARERS_ARE_ADJACENT = false;
alias total = sum4;
total join(total a, total b, bool finds_peak) { return a + b; }

// A row is its offset, its window's corner, and its zero point.
ivec4 row_of(int batch, int row) {
  return ivec4(x_line(batch * ROW_COUNT + row), 0, 0, zero_of(batch * ROW_COUNT + row));
}
vec4 left(ivec4 row, int tap, int k) { return x_get4(row.x, k) - float(row.w); }
int scale_index(int batch, int row) { return batch * ROW_COUNT + row; }
// Which COLUMNS of the weight a batch reads.
int group_of(int batch) { return batch; }

ivec4 window_row(int batch, int row) {
  ivec3 window = window_of(row);
  return ivec4(x_line(window.x * GROUPS + batch), window.yz, zero_of(window.x));
}

vec4 window_left(ivec4 row, int tap, int k) {
  ivec2 at = tap_position(row.yz, tap);
  if (IS_PADDED && !is_in_image(at)) return vec4(0.0);
  return pixel_quad(row.x, at, k) - float(row.w);
}

// A tap adds input i to position i * stride + tap * dilation - pad, so this works back to i.
ivec4 transposed_row(int batch, int row) {
  int line = quotient(row, OUTPUTS_X);
  return ivec4(x_line(quotient(line, OUTPUTS_Y) * GROUPS + batch), rest(line, OUTPUTS_Y) + PAD_Y,
               rest(row, OUTPUTS_X) + PAD_X, 0);
}

vec4 transposed_left(ivec4 row, int tap, int k) {
  ivec2 reach = row.yz - tap_position(ivec2(0), tap);
  ivec2 at = ivec2(quotient(abs(reach.x), STRIDE_Y), quotient(abs(reach.y), STRIDE_X));
  if (at * ivec2(STRIDE_Y, STRIDE_X) != reach || !is_in_image(at)) return vec4(0.0);
  return pixel_quad(row.x, at, k);
}

mat4 right(int batch, int tap, int n, int k) {
  return block(tap, group_of(batch) * COLUMNS + n, k);
}

void finish(int batch, int row, int n, sum4 sum) {
  write(batch * ROW_COUNT + row, n, rescale(sum, scale_index(batch, row), group_of(batch), n));
}

sum4 accumulate(sum4 sum, mat4 b, vec4 a) {
  if (SUMS_INTEGERS) return sum + sum4(b * a);
  return sum4(vec4(sum) + b[0] * a.x + b[1] * a.y + b[2] * a.z + b[3] * a.w);
}

void run(int group, int lane) {
  int across = ceil_quotient(COLUMNS, 4 * QUADS * LANES_X);
  int down = ceil_quotient(ROW_COUNT, ROWS * LANES_Y);
  int batch = quotient(group, across * down);
  int first_column = 4 * (rest(group, across) * QUADS * LANES_X + rest(lane, LANES_X));
  int first_row =
      rest(quotient(group, across), down) * ROWS * LANES_Y + rest(quotient(lane, LANES_X), LANES_Y);

  // Past an edge, the last row or quad is worked out again, and is not stored.
  ivec4 rows[ROWS];
  int columns[QUADS];
  sum4 sums[ROWS * QUADS];
  unrolled for (int i = 0; i < ROWS; i++) {
    rows[i] = row_of(batch, min(first_row + i * LANES_Y, ROW_COUNT - 1));
  }
  unrolled for (int j = 0; j < QUADS; j++) {
    columns[j] = min(first_column + 4 * j * LANES_X, (COLUMNS - 1) & ~3);
  }
  unrolled for (int i = 0; i < ROWS * QUADS; i++) { sums[i] = sum4(0); }

  for (int step = slice_of(lane); step < STEPS; step += LANES_Z) {
    int tap = HAS_TAPS ? quotient(step, STEPS_IN_TAP) : 0;
    int k = 4 * (step - tap * STEPS_IN_TAP);
    mat4 b[QUADS];
    unrolled for (int j = 0; j < QUADS; j++) { b[j] = right(batch, tap, columns[j], k); }
    unrolled for (int i = 0; i < ROWS; i++) {
      vec4 a = left(rows[i], tap, k);
      unrolled for (int j = 0; j < QUADS; j++) {
        sums[i * QUADS + j] = accumulate(sums[i * QUADS + j], b[j], a);
      }
    }
  }

  unrolled for (int i = 0; i < ROWS * QUADS; i++) {
    sum4 sum = all_reduce(lane, sums[i], false);
    int row = first_row + i / QUADS * LANES_Y;
    int column = first_column + 4 * rest(i, QUADS) * LANES_X;
    if (slice_of(lane) == rest(i, LANES_Z) && row < ROW_COUNT && column < COLUMNS) {
      finish(batch, row, column, sum);
    }
  }
}
