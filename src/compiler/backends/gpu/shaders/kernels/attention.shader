// A line is one query. Each lane keeps a running softmax over its slice of the keys, which it reads
// where they lie, so no scores are ever stored.

// What to subtract from scores whose largest is `peak`.
float base_of(float peak) { return peak == -INFINITY ? 0.0 : peak; }

void run(int group, int lane) {
  int line = line_of(group, lane);
  int head = quotient(line, QUERIES * HEADS_IN_GROUP);
  int first_key = keys_line(head);
  int first_value = values_line(head);
  int visible = IS_CAUSAL ? min(VALID_KEYS, rest(line, QUERIES) + CAUSAL_OFFSET + 1) : VALID_KEYS;
  // A head may be empty, and an array may not.
  vec4 query[KEY_QUADS + 1];
  vec4 sums[VALUE_QUADS + 1];
  unrolled for (int d = 0; d < KEY_QUADS; d++) { query[d] = q_get4(q_line(line), 4 * d); }
  unrolled for (int e = 0; e < VALUE_QUADS; e++) { sums[e] = vec4(0.0); }

  float peak = -INFINITY;
  float weights = 0.0;
  for (int key = slice_of(lane); key < visible; key += LANES_Z) {
    vec4 products = vec4(0.0);
    unrolled for (int d = 0; d < KEY_QUADS; d++) {
      products += query[d] * keys_get4(first_key + key * KEY_STRIDE, 4 * d);
    }
    float score = sum_of(products) * SCALE + bias_of(line, key);
    if (score > peak || is_nan(score)) {
      float fade = exp_float(peak - score);
      unrolled for (int e = 0; e < VALUE_QUADS; e++) { sums[e] *= fade; }
      weights *= fade;
      peak = score;
    }
    float weight = exp_float(score - base_of(peak));
    weights += weight;
    unrolled for (int e = 0; e < VALUE_QUADS; e++) {
      sums[e] += weight * values_get4(first_value + key * VALUE_STRIDE, 4 * e);
    }
  }

  float top = all_reduce(lane, vec4(peak), true).x;
  float part = exp_float(peak - base_of(top));
  part = div_float(part, all_reduce(lane, vec4(weights * part), false).x);
  unrolled for (int e = 0; e < VALUE_QUADS; e++) {
    vec4 result = all_reduce(lane, sums[e] * part, false);
    if (has_line(group, lane) && slice_of(lane) == rest(e, LANES_Z)) {
      y_set4(y_line(line), 4 * e, top == -INFINITY ? vec4(UNSEEN) : result);
    }
  }
}
