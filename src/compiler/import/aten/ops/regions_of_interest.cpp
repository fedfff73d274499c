// torchvision's ops that cut each region of interest into bins, and pool the cells of each bin.
//
// A region is an image's number, then its left, top, right and bottom. The "ps" ops are position
// sensitive: each bin reads channels of its own.
#include <algorithm>
#include <array>
#include <cfloat>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/bag.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// The cells that each bin reads along one axis, as [regions, bins, cells].
struct Cells {
  Value at;
  Value is_read;
  Value weight;  // Null if all count alike.
};

// Axis 0 runs down the image, and axis 1 across it.
class RegionPooling {
 public:
  RegionPooling(const Call& call, Value x, bool is_position_sensitive)
      : call_(call),
        x_(x),
        bins_{call.size("pooled_height"), call.size("pooled_width")},
        is_position_sensitive_(is_position_sensitive) {
    const Value regions = call.tensor("rois");
    if (x_.rank() != 4 || regions.rank() != 2 || regions.size(1) != 5)
      fail("expected images [N, C, H, W] and regions [K, 5]");
    call.require(equal(floor_mod(x_.size(1), planes()), 0),
                 "expected channels in a multiple of the {} bins, found {}",
                 {planes(), x_.size(1)});
  }

  const Call& call() const { return call_; }
  const SymInt& bins(int axis) const { return bins_.at(axis); }
  const SymInt& size(int axis) const { return x_.size(axis + 2); }
  SymInt channels() const { return floor_div(x_.size(1), planes()); }
  SymInt region_count() const { return call_.tensor("rois").size(0); }

  /// Chunks of regions, if each bin reads this many cells.
  Chunks chunks(const SymInt& cells) const {
    constexpr int64_t kElementsForACell = 4;  // Its position and weight, beside its channels.
    const SymInt all_bins = bins_[0] * bins_[1];
    return chunks_within(region_count(), all_bins * cells * (channels() + kElementsForACell),
                         product(x_.shape()) + region_count() * all_bins * channels());
  }
  Chunks one_by_one() const { return {region_count(), region_count()}; }
  /// For sums over bins whose sizes are read from the data. A chunk shares the cost of its steps,
  /// but each of its bins takes about as long as the largest.
  Chunks few_by_few() const {
    constexpr int64_t kRegions = 16;
    return {region_count(), max(ceil_div(region_count(), kRegions), 1)};
  }

  /// [K, C, bins down, bins across]. `pool` gives [regions, bins down, bins across, C] from the
  /// table of cells, the images' numbers [regions, 1, 1], and the scaled corners [regions, 4].
  Value run(const Chunks& chunks, DType dtype,
            const std::function<Value(Value table, Value images, Value corners)>& pool) const {
    const Value regions = call_.tensor("rois", x_.dtype());
    const Value images = cast(select(regions, 1, 0), DType::kI64);
    const Value corners = slice(regions, 1, 1, 4) * call_.tensor("spatial_scale", x_.dtype());
    const Value table =
        pixel_table(reshape(x_, {x_.size(0), channels(), planes() * size(0) * size(1)}));
    const Type type = {dtype, {region_count(), channels(), bins_[0], bins_[1]}};
    // Taking the numbers from a list of the images checks them.
    const Value checked = along(take(iota(call_.graph(), x_.size(0)), 0, images), 0, 3);
    return join_chunks(call_, chunks, type, 0, {table, checked, corners},
                       [&](const Chunk& chunk, const Values& read) {
                         const Value pooled = pool(read[0], chunk.of(read[1]), chunk.of(read[2]));
                         return move_dim(cast(pooled, dtype), 3, 1);
                       });
  }

  /// Combines what belongs to the rows and to the columns into [regions, bins down, bins across,
  /// cells, 1].
  static Value crossed(ScalarOp op, Value rows, Value columns) {
    const Value all =
        apply(op, {unsqueeze(unsqueeze(rows, 2), 4), unsqueeze(unsqueeze(columns, 1), 3)});
    return unsqueeze(reshape(all, with_joined_dims(all.shape(), 3, 5)), 4);
  }

  /// The cells' values, as [regions, bins down, bins across, cells, C].
  Value values(Value table, Value images, const Cells& rows, const Cells& columns) const {
    const auto [down, across] = table_rows(images, rows, columns);
    return take(table, 0, squeeze(crossed(ScalarOp::kAdd, down, across), 4));
  }

  /// The weighted sum of each bin's cells.
  Value sums(Value table, Value images, const Cells& rows, const Cells& columns) const {
    constexpr int64_t kSkipped = -(int64_t{1} << 60);  // Its sum with any position is negative.
    const auto [down, across] = table_rows(images, rows, columns);
    const Value positions = crossed(ScalarOp::kAdd, where(rows.is_read, down, kSkipped),
                                    where(columns.is_read, across, kSkipped));
    const Value weights = rows.weight ? crossed(ScalarOp::kMul, rows.weight, columns.weight)
                                      : full(table.graph(), table.dtype(), positions.shape(), 1);
    const Shape all_bins = part_of(positions.shape(), 0, 3);
    const Shape matrix = {product(all_bins), positions.size(3)};
    const AxisTaps taps = {0, reshape(positions, matrix), reshape(weights, matrix)};
    return reshape(resample(table, {&taps, 1}, true), joined(all_bins, {channels()}));
  }

  /// The largest of each bin's cells. Those that are not read must repeat one that is.
  Value maxima(Value table, Value images, const Cells& rows, const Cells& columns) const {
    const auto [down, across] = table_rows(images, rows, columns);
    const Value positions = crossed(ScalarOp::kAdd, down, across);
    const Shape all_bins = part_of(positions.shape(), 0, 3);
    const Value bounds = iota(table.graph(), product(all_bins) + 1) * positions.size(3);
    return reshape(bag(table, flatten(positions), bounds, {}, Combiner::kMax, -1),
                   joined(all_bins, {channels()}));
  }

  /// [1, bins, 1], in the graph of `beside`.
  Value bin_numbers(Value beside, int axis, DType dtype) const {
    return along(cast(iota(beside.graph(), bins(axis)), dtype), 1, 3);
  }

  /// The bins of the regions of `images`, each holding `number`.
  Value filled(Value images, DType dtype, const Operand& number) const {
    return full(images.graph(), dtype, {images.size(0), bins_[0], bins_[1], channels()}, number);
  }

  /// The largest of `counts` as a size, which is at least 1.
  SymInt most(Value counts) const {
    constexpr int64_t kMaxCells = int64_t{1} << 16;
    const Value largest = max_or(0, flatten(clipped(counts, 2 * kMaxCells)), 0);
    const SymInt count =
        scope_in(call_, counts.graph())
            .read_integer(maximum(cast(largest, DType::kI64), 1), {1, 2 * kMaxCells});
    counts.graph().require({less_equal(count, kMaxCells),
                            "a bin of a region of interest is more than {} cells long",
                            {kMaxCells}});
    return count;
  }

  /// For each result, the channel that it came from.
  Value channel_mapping() const {
    const Shape shape = {channels(), bins_[0], bins_[1]};
    return expand(reshape(cast(iota(call_.graph(), x_.size(1)), call_.result_dtype(1)), shape),
                  joined({region_count()}, shape));
  }

 private:
  // Two terms, whose sum for a row and a column of cells is a row of the table.
  std::pair<Value, Value> table_rows(Value images, const Cells& rows, const Cells& columns) const {
    const SymInt area = size(0) * size(1);
    const Value down = images * (planes() * area) + rows.at * size(1);
    if (!is_position_sensitive_) return {down, columns.at};
    return {down + bin_numbers(images, 0, DType::kI64) * (bins_[1] * area),
            columns.at + bin_numbers(images, 1, DType::kI64) * area};
  }

  SymInt planes() const { return is_position_sensitive_ ? bins_[0] * bins_[1] : 1; }

  const Call& call_;
  Value x_;
  std::array<SymInt, 2> bins_;
  bool is_position_sensitive_;
};

// Where the regions start or end along an axis, as [regions, 1, 1].
Value region_edge(Value corners, int axis, bool is_end) {
  return along(select(corners, 1, (is_end ? 3 : 1) - axis), 0, 3);
}

// `count` numbers from `first`, as [1, 1, count] of the dtype and in the graph of `beside`.
Value counting(Value beside, const SymInt& first, const SymInt& count) {
  return along(cast(iota(beside.graph(), count) + first, beside.dtype()), 2, 3);
}

// Bins that are sampled at evenly spaced points, along one axis.
struct SampledBins {
  Value start;
  Value length;
  Value samples;  // In each bin.

  // The two neighbours of some of the samples. A sample more than a cell outside counts as 0.
  Cells cells(const SymInt& size, const SymInt& first, const SymInt& count) const {
    const Value sample = counting(start, first, count);
    const Value point = start + (sample + 0.5) * length / samples;
    const Value is_read = le(-1, point) & le(point, size) & lt(sample, samples);
    const Value inside = clipped(point, size);
    const Value low = apply(ScalarOp::kFloor, {inside});
    return {cast(concat({low, minimum(low + 1, size - 1)}, 2), DType::kI64),
            concat({is_read, is_read}, 2), concat({1 - (inside - low), inside - low}, 2)};
  }
};

Values roi_align(Call& call) {
  const bool is_position_sensitive = !call.has("aligned");
  const bool is_aligned = is_position_sensitive || call.flag("aligned");
  const int64_t ratio = call.integer("sampling_ratio");
  const RegionPooling pooling(call, widened(call.self()), is_position_sensitive);
  const auto bins_along = [&](Value corners, int axis) -> SampledBins {
    if (is_aligned) corners = corners - 0.5;
    const Value start = region_edge(corners, axis, false);
    const Value extent = region_edge(corners, axis, true) - start;
    const Value length = (is_aligned ? extent : maximum(extent, 1)) / pooling.bins(axis);
    return {start + pooling.bin_numbers(start, axis, start.dtype()) * length, length,
            ratio > 0 ? full(start.graph(), start.dtype(), {1, 1, 1}, ratio)
                      : apply(ScalarOp::kCeil, {length})};
  };
  const auto pool = [&](Value table, Value images, Value corners) {
    const SampledBins down = bins_along(corners, 0);
    const SampledBins across = bins_along(corners, 1);
    const Cells columns =
        across.cells(pooling.size(1), 0, ratio > 0 ? ratio : pooling.most(across.samples));
    // A region may be of any size, so the number that it sets itself is taken a row at a time.
    const auto add_row = [&](const SymInt& row, const Values& now, const Values& read) {
      const Cells rows = SampledBins{read[2], read[3], read[4]}.cells(pooling.size(0), row, 1);
      return Values{now[0] + pooling.sums(read[0], read[1], rows, {read[5], read[6], read[7]})};
    };
    const Value sums =
        ratio > 0
            ? pooling.sums(table, images, down.cells(pooling.size(0), 0, ratio), columns)
            : repeat(call, pooling.most(down.samples), {pooling.filled(images, table.dtype(), 0)},
                     {table, images, down.start, down.length, down.samples, columns.at,
                      columns.is_read, columns.weight},
                     add_row)[0];
    const Value count = unsqueeze(down.samples * across.samples, 3);
    return sums / (is_position_sensitive ? count : where(lt(1, count), count, 1));
  };
  const Chunks chunks =
      ratio > 0 ? pooling.chunks(SymInt(ratio) * ratio * 4) : pooling.few_by_few();
  const Value result = pooling.run(chunks, call.result_dtype(), pool);
  return is_position_sensitive ? Values{result, pooling.channel_mapping()} : Values{result};
}

// Bins of whole cells, along one axis.
struct WholeBins {
  Value start;
  Value end;

  // `roi_pool` counts the cell in which a region ends. `ps_roi_pool` does not, and never reads the
  // image's last one.
  static WholeBins of(const RegionPooling& pooling, Value corners, int axis, int counts_end) {
    const auto rounded_away = [](Value x) {
      const Value whole = apply(ScalarOp::kTrunc, {x});
      return whole + apply(ScalarOp::kTrunc, {(x - whole) * 2});
    };
    const Value first = rounded_away(region_edge(corners, axis, false));
    const Value last = rounded_away(region_edge(corners, axis, true));
    const Value length = maximum(last - first + counts_end, 1) / pooling.bins(axis);
    const Value bin = pooling.bin_numbers(first, axis, first.dtype());
    const SymInt limit = pooling.size(axis) + counts_end;
    return {clipped(apply(ScalarOp::kFloor, {bin * length}) + first, limit),
            clipped(apply(ScalarOp::kCeil, {(bin + 1) * length}) + first, limit)};
  }

  Value length() const { return end - start; }

  // Past its end, a bin repeats its last cell.
  Cells cells(const SymInt& first, const SymInt& count) const {
    const Value at = start + counting(start, first, count);
    return {cast(maximum(minimum(at, end - 1), 0), DType::kI64), lt(at, end)};
  }
};

using AddRow = std::function<Values(const Values& now, Value table, Value images, const Cells& rows,
                                    const Cells& columns)>;

// What `add` makes of `first` after each row of the regions' bins, and then the bins' areas.
Values fold_whole_bins(const RegionPooling& pooling, Value table, Value images, Value corners,
                       int counts_end, const Values& first, const AddRow& add) {
  const WholeBins down = WholeBins::of(pooling, corners, 0, counts_end);
  const WholeBins across = WholeBins::of(pooling, corners, 1, counts_end);
  const Cells columns = across.cells(0, pooling.most(across.length()));
  Values results =
      repeat(pooling.call(), pooling.most(down.length()), first,
             {table, images, down.start, down.end, columns.at, columns.is_read},
             [&](const SymInt& row, const Values& now, const Values& read) {
               const WholeBins bins = {read[2], read[3]};
               return add(now, read[0], read[1], bins.cells(row, 1), {read[4], read[5]});
             });
  results.push_back(
      squeeze(RegionPooling::crossed(ScalarOp::kMul, down.length(), across.length()), 4));
  return results;
}

Values ps_roi_pool(Call& call) {
  const RegionPooling pooling(call, widened(call.self()), true);
  const AddRow add = [&](const Values& now, auto... cells) {
    return Values{now[0] + pooling.sums(cells...)};
  };
  const auto pool = [&](Value table, Value images, Value corners) {
    const Values totals = fold_whole_bins(pooling, table, images, corners, 0,
                                          {pooling.filled(images, table.dtype(), 0)}, add);
    return totals[0] / maximum(totals[1], 1);
  };
  return {pooling.run(pooling.few_by_few(), call.result_dtype(), pool), pooling.channel_mapping()};
}

// An empty bin has 0.
Value bin_maxima(const RegionPooling& pooling) {
  const AddRow add = [&](const Values& now, auto... cells) {
    return Values{maximum(now[0], pooling.maxima(cells...))};
  };
  const auto pool = [&](Value table, Value images, Value corners) {
    const Values last = fold_whole_bins(pooling, table, images, corners, 1,
                                        {pooling.filled(images, table.dtype(), -FLT_MAX)}, add);
    return where(lt(0, last[1]), last[0], 0);
  };
  return pooling.run(pooling.few_by_few(), pooling.call().result_dtype(), pool);
}

// The first place in the image that has each bin's maximum, or -1 for an empty bin.
Value places_of_maxima(const RegionPooling& pooling) {
  const AddRow add = [&](const Values& now, Value table, Value images, const Cells& rows,
                         const Cells& columns) {
    const Value is_read = RegionPooling::crossed(ScalarOp::kAnd, rows.is_read, columns.is_read);
    const Value values = where(is_read, pooling.values(table, images, rows, columns), -FLT_MAX);
    const Value best = squeeze(reduce(Combiner::kMax, values, {3}), 3);
    const Value places =
        RegionPooling::crossed(ScalarOp::kAdd, rows.at * pooling.size(1), columns.at);
    const Value place =
        gather(expand(places, values.shape()), 3, arg_reduce(Combiner::kMax, values, 3));
    return Values{maximum(now[0], best), where(lt(now[0], best), squeeze(place, 3), now[1])};
  };
  const auto pool = [&](Value table, Value images, Value corners) {
    const Values first = {pooling.filled(images, table.dtype(), -FLT_MAX),
                          pooling.filled(images, DType::kI64, -1)};
    return fold_whole_bins(pooling, table, images, corners, 1, first, add)[1];
  };
  return pooling.run(pooling.one_by_one(), pooling.call().result_dtype(1), pool);
}

bool is_result_read(const Call& call, size_t index) {
  const std::string name = output_names(call.node()).at(index);
  const auto has_it = [&](const std::vector<std::string>& names) {
    return std::ranges::count(names, name) > 0;
  };
  const Graph& graph = call.scope().source();
  return !name.empty() && (std::ranges::any_of(graph.nodes, has_it, input_names) ||
                           std::ranges::any_of(graph.outputs, has_it, names_in));
}

// The places serve the backward pass, and no pass would remove their loop.
Outputs roi_pool(Call& call) {
  const Value x = widened(call.self());
  // A NaN is passed over.
  const RegionPooling pooling(call, where(lt(-FLT_MAX, x), x, -FLT_MAX), false);
  const Value maxima = bin_maxima(pooling);
  return {maxima, is_result_read(call, 1) ? Output(places_of_maxima(pooling)) : Item()};
}

}  // namespace

#define REGION_PARAMETERS "input, rois, spatial_scale, pooled_height, pooled_width"

OpRows region_of_interest_ops() {
  return {
      {"torchvision::roi_align.default(" REGION_PARAMETERS ", sampling_ratio, aligned)", roi_align},
      {"torchvision::ps_roi_align.default(" REGION_PARAMETERS ", sampling_ratio)", roi_align},
      {"torchvision::roi_pool.default(" REGION_PARAMETERS ")", roi_pool},
      {"torchvision::ps_roi_pool.default(" REGION_PARAMETERS ")", ps_roi_pool},
  };
}

}  // namespace rushlight::aten
