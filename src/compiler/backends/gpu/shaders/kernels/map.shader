// An invocation has WIDTH elements of a line, which has ACROSS such pieces.

void run(int group, int lane) {
  int item = item_of(group, lane);
  if (item >= ITEMS) return;
  int line = IS_ONE_LINE ? 0 : quotient(item, ACROSS);
  write(line, WIDTH * (item - line * ACROSS));
}
