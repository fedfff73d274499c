// A round is one step in time. format/cell.h has the rules.

float state_before(int member, int i) {
  if (ROUND == 0) return first_get(first_line(member), i);
  return y_get(y_line((ROUND - 1) * SAMPLES + member), i);
}

// For each gate of a unit, a part of `weight . h`.
vec4 recurrent_sums(int member, int unit, int first, int gap) {
  vec4 sums = vec4(0.0);
  for (int k = first; k < WIDTH; k += gap) {
    float h = state_before(member, k);
    unrolled for (int gate = 0; gate < GATES; gate++) {
      sums[gate] += h * w_element(w_line(0), gate * UNITS + unit, k);
    }
  }
  return sums;
}

// Returns the unit's h, and stores an LSTM's c.
float advance(int member, int unit, vec4 sums) {
  int now = ROUND * SAMPLES + member;
  vec4 r = sums;
  vec4 inputs = vec4(0.0);
  unrolled for (int gate = 0; gate < GATES; gate++) {
    r[gate] += bias_get(bias_line(0), gate * UNITS + unit);
    inputs[gate] = x_get(x_line(now), gate * UNITS + unit);
  }
  vec4 g = inputs + r;
  if (GATES == 1) return IS_RELU ? relu_float(g.x) : tanh_float(g.x);
  if (GATES == 3) {
    float fresh = tanh_float(inputs.z + sigmoid_float(g.x) * r.z);
    return fresh + sigmoid_float(g.y) * (state_before(member, unit) - fresh);
  }
  float kept = sigmoid_float(g.y) * state_before(member, WIDTH + unit);
  float c = kept + sigmoid_float(g.x) * tanh_float(g.z);
  y_set(y_line(now), WIDTH + unit, c);
  return sigmoid_float(g.w) * tanh_float(c);
}

// A line is one unit of one sample.
void run_unit(int group, int lane) {
  int member = quotient(line_of(group, lane), UNITS);
  int unit = rest(line_of(group, lane), UNITS);
  vec4 sums = all_reduce(lane, recurrent_sums(member, unit, slice_of(lane), LANES_Z), false);
  if (has_line(group, lane) && slice_of(lane) == 0) {
    y_set(y_line(ROUND * SAMPLES + member), unit, advance(member, unit, sums));
  }
}

// A projection needs all the units, so a line is a sample. Its lanes advance a unit each, and then
// each adds those units to its own part of the result.
void run_sample(int group, int lane) {
  int member = line_of(group, lane);
  int start = y_line(ROUND * SAMPLES + member);
  int slice = slice_of(lane);
  bool is_needed = has_line(group, lane);
  for (int first = 0; first < UNITS; first += LANES_Z) {
    int unit = first + slice;
    if (is_needed && unit < UNITS) {
      totals[lane].x = advance(member, unit, recurrent_sums(member, unit, 0, 1));
    }
    barrier();
    for (int i = slice; is_needed && i < WIDTH; i += LANES_Z) {
      float sum = first == 0 ? 0.0 : y_get(start, i);
      for (int other = 0; other < min(LANES_Z, UNITS - first); other++) {
        sum += totals[lane - slice + other].x * projection_get(projection_line(i), first + other);
      }
      y_set(start, i, sum);
    }
    barrier();
  }
}
