#pragma once

#include "compiler/ir/rows.h"
#include "compiler/ops/spatial.h"
#include "compiler/quantize/layers.h"

namespace rushlight {

/// Which input channel each weight of a `linear` or a `conv` reads. A row of the weight has `taps`
/// for each of `in_group` channels.
struct WeightColumns {
  explicit WeightColumns(const Node& layer)
      : weight(weight_of(layer)),
        in_group(weight->shape()[1]),
        taps(row_width(*weight) / in_group),
        rows_in_group(weight->shape()[0] / (layer.is(kConv) ? layer.integer("groups") : 1)) {}

  int64_t first_channel(int64_t row) const { return row / rows_in_group * in_group; }

  ConstantPtr weight;
  int64_t in_group;
  int64_t taps;
  int64_t rows_in_group;
};

}  // namespace rushlight
