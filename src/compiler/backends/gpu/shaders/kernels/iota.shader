void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item < ITEMS) y_put(y_line(item), widen(item));
}
