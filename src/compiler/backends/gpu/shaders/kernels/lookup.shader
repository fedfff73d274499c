void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  y_put_bits(y_line(item), table_bits(table_line(int(x_bits(x_line(item)) & 0xFFu))));
}
