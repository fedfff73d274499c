void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int start = sorted_line(quotient(item, WIDTH));
  uvec2 wanted = key_of(x_at(x_line(item)));
  int low = 0;
  int high = LENGTH;
  while (low < high) {
    int middle = low + ((high - low) >> 1);
    uvec2 key = key_of(sorted_get(start, middle));
    if (is_below(key, wanted) || (AFTER_EQUALS && key == wanted)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  y_put(y_line(item), widen(low));
}
