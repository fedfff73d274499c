// Only updates in one line along DIM can meet, so an invocation has a line and keeps their order.

void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int first = ROUND * UPDATES_IN_ROUND;
  for (int i = first; i < first + min(UPDATES - first, UPDATES_IN_ROUND); i++) {
    int position = checked_position(positions_get(positions_line(item), i));
    if (position < 0) return;
    update(y_line(item) + position * DIM_STRIDE, updates_line(item) + i * updates_step);
  }
}
