void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int position = checked_position(positions_at(positions_line(item)));
  if (position >= 0) y_put_bits(y_line(item), x_bits(x_line(item) + position * DIM_STRIDE));
}
