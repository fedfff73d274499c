// Small things that every kernel needs.

float INFINITY = uintBitsToFloat(0x7F800000u);
float NAN = uintBitsToFloat(0x7FC00000u);

// By their bits, since a driver may assume that no float is either.
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) > 0x7F800000u; }
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) < 0x7F800000u; }
bool has_sign(float x) { return floatBitsToInt(x) < 0; }

// For numbers that are not negative. Unsigned division is the cheaper.
int quotient(int a, int b) { return int(uint(a) / uint(b)); }
int rest(int a, int b) { return int(uint(a) % uint(b)); }
int ceil_quotient(int a, int b) { return quotient(a + b - 1, b); }

// In a dispatch of elements, the one that is this invocation's. It may be past the last.
int item_of(int group, int lane) { return int(min(uint(group * LANES_X + lane), 0x7FFFFFFFu)); }

// A position along DIM, or -1 after reporting that it is out of bounds.
int checked_position(uvec2 position) {
  int near = int(position.x);
  int wrapped = WRAPS && near < 0 ? near + DIM_SIZE : near;
  if (position == widen(near) && wrapped >= 0 && wrapped < DIM_SIZE) return wrapped;
  raise(INDEX_FAULT, position, DIM, DIM_SIZE);
  return -1;
}
