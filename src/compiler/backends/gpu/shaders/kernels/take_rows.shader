// Rows of a packed table. Unless the generator says otherwise, it is quantized.

void copy_element(int row, int k, int at) {
  float scale = scales_element(scales_line(0), row, quotient(k, GROUP_SIZE));
  y_put(at, w_element(w_line(0), row, k) * scale);
}

void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int line = quotient(item, WIDTH);
  int k = rest(item, WIDTH);
  int row = checked_position(positions_at(positions_line(line)));
  if (row >= 0) copy_element(row, k, y_line(line) + k * y_step);
}
