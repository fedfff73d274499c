// The table of tuned CPU kernels: KERNEL(name, op, the other fields of a cpu_kernel::Row). Of the
// rows for one op, the compiler takes the first that accepts the call. Files store the names.
//
// A RUSHLIGHT_VECTOR_KERNEL is compiled for each instruction set, and a RUSHLIGHT_SCALAR_KERNEL
// once. The includer defines both, and cpu_kernels.cpp defines the words that the rows use.

// clang-format off
RUSHLIGHT_VECTOR_KERNEL(copy, copy, .cycles = copy_cycles, .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(integer_map, map, .suits = requantizes, .cycles = per_results<1, 4>)
RUSHLIGHT_VECTOR_KERNEL(map, map, .cycles = map_cycles, .has_independent_rows = always)
RUSHLIGHT_SCALAR_KERNEL(iota, iota, .cycles = serial, .has_independent_rows = always)

RUSHLIGHT_VECTOR_KERNEL(linear, linear,
    .inputs = {kFloatRows, kFloatWeight, kRows}, .output = kFloatRows,
    .suits = suits_layer<Op::Linear>, .cycles = gemm_cycles<Op::Linear>,
    .has_independent_rows = has_float32_weight)
// A stem reads its image with any strides, so a network takes it as the caller laid it out.
RUSHLIGHT_VECTOR_KERNEL(stem_conv2d, conv,
    .inputs = {kFloats, kFloatPanels, kRows}, .output = kFloatPixels,
    .suits = is_stem<Op::Conv>, .cycles = gemm_cycles<Op::Conv>)
RUSHLIGHT_VECTOR_KERNEL(depthwise_conv2d, conv,
    .inputs = {kFloatPixels, kFloatPanels, kRows}, .output = kFloatPixels,
    .suits = is_depthwise<Op::Conv>, .cycles = window_cycles<Op::Conv>)
RUSHLIGHT_VECTOR_KERNEL(conv2d, conv,
    .inputs = {kFloatPixels, kFloatWeight, kRows}, .output = kFloatPixels,
    .suits = suits_layer<Op::Conv>, .cycles = gemm_cycles<Op::Conv>)
RUSHLIGHT_VECTOR_KERNEL(matmul, matmul,
    .output = Demand{{kF32, kF64, kI32, kI64}, Unit::kLast}, .cycles = matmul_cycles)
RUSHLIGHT_VECTOR_KERNEL(lu, lu, .cycles = elimination_cycles)
RUSHLIGHT_VECTOR_KERNEL(triangular_solve, triangular_solve, .cycles = elimination_cycles)
RUSHLIGHT_VECTOR_KERNEL(attention, attention,
    .inputs = {kFloatRows, kCachedRows, kRows, kMask}, .output = kRows,
    .cycles = attention_cycles<Op::Attention>,
    .has_independent_rows = is_plainly_causal<Op::Attention>)
RUSHLIGHT_VECTOR_KERNEL(int8_attention, int8_attention,
    .inputs = {kFloatRows, kRows, kRows, kAny, kAny, kMask}, .output = kRows,
    .cycles = attention_cycles<Op::Int8Attention>,
    .has_independent_rows = is_plainly_causal<Op::Int8Attention>)
RUSHLIGHT_VECTOR_KERNEL(recurrence, recurrence,
    .inputs = {kFloatRows, kFloatPanels, kRows, kRows, kRows}, .output = kRows,
    .cycles = recurrence_cycles)
// A pool is too cheap to repay a change of layout.
RUSHLIGHT_VECTOR_KERNEL(pool2d, pool,
    .inputs = {kFloats}, .suits = pools_images, .cycles = window_cycles<Op::Pool>)
RUSHLIGHT_VECTOR_KERNEL(fft, fft, .inputs = {kReals}, .cycles = per_element<2>)
RUSHLIGHT_VECTOR_KERNEL(inverse_real_fft, inverse_real_fft,
    .inputs = {kReals}, .cycles = per_element<4>)

RUSHLIGHT_VECTOR_KERNEL(softmax, softmax, .inputs = {kFloats}, .cycles = per_row<8>)
RUSHLIGHT_VECTOR_KERNEL(layer_norm, layer_norm,
    .inputs = {kFloatRows, kRows, kRows}, .output = kRows, .cycles = per_row<5>,
    .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(rms_norm, rms_norm,
    .inputs = {kFloatRows, kRows}, .output = kRows, .cycles = per_row<3>,
    .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(group_norm, group_norm,
    .inputs = {kFloats, kRows, kRows}, .cycles = per_vector<4>)
RUSHLIGHT_VECTOR_KERNEL(reduce, reduce, .output = kTotals, .cycles = per_vector<2>,
    .has_independent_rows = finds_extremes<Op::Reduce>)
RUSHLIGHT_VECTOR_KERNEL(map_reduce, map_reduce, .output = kTotals, .cycles = map_reduce_cycles,
    .has_independent_rows = finds_extremes<Op::MapReduce>)
RUSHLIGHT_SCALAR_KERNEL(arg_reduce, arg_reduce, .inputs = {kReducible}, .cycles = per_element<2>)
RUSHLIGHT_SCALAR_KERNEL(scan, scan, .inputs = {kReducible}, .cycles = per_element<2>)
RUSHLIGHT_VECTOR_KERNEL(sort, sort, .inputs = {kOrdered}, .cycles = sort_cycles)
RUSHLIGHT_SCALAR_KERNEL(search, search, .inputs = {kOrdered}, .cycles = search_cycles)
RUSHLIGHT_VECTOR_KERNEL(nms, nms, .inputs = {kFloatRows}, .output = kRows, .cycles = serial)
RUSHLIGHT_SCALAR_KERNEL(take, take, .cycles = per_results<1, 2>, .has_independent_rows = always)
RUSHLIGHT_SCALAR_KERNEL(gather, gather, .cycles = per_results<1, 2>, .has_independent_rows = always)
RUSHLIGHT_SCALAR_KERNEL(nonzero, nonzero, .inputs = {kRows}, .cycles = serial)
RUSHLIGHT_VECTOR_KERNEL(bag, bag, .inputs = {kTableRows}, .output = kRows, .cycles = bag_cycles)
RUSHLIGHT_VECTOR_KERNEL(resample, resample, .cycles = resample_cycles)
RUSHLIGHT_VECTOR_KERNEL(grid_sample, grid_sample,
    .inputs = {kRows}, .output = kRows, .cycles = grid_sample_cycles)
RUSHLIGHT_VECTOR_KERNEL(random, random, .output = kRows, .cycles = per_results<2, 1>)
// The order of the updates decides which wins.
RUSHLIGHT_SCALAR_KERNEL(scatter, scatter, .suits = suits_scatter, .cycles = serial)

RUSHLIGHT_VECTOR_KERNEL(quantize_rows, quantize_rows,
    .inputs = {kRows, kRows}, .output = kRows, .cycles = per_row<4>, .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(dequantizing_linear, dequantizing_linear,
    .inputs = {kRows, kIntegerWeight, kRows, kPanels}, .output = kFloatRows,
    .suits = suits_layer<Op::DequantizingLinear>, .cycles = gemm_cycles<Op::DequantizingLinear>)
RUSHLIGHT_VECTOR_KERNEL(integer_linear, integer_linear,
    .inputs = {kRows, kDotWeight, kRows, kPanels, kRows}, .output = kRequantizedRows,
    .suits = suits_layer<Op::IntegerLinear>, .cycles = gemm_cycles<Op::IntegerLinear>,
    .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(dynamic_linear, dynamic_linear,
    .inputs = {kRows, kDotWeight, kRows, kPanels, kRows, kRows}, .output = kFloatRows,
    .suits = suits_layer<Op::DynamicLinear>, .cycles = gemm_cycles<Op::DynamicLinear>,
    .has_independent_rows = always)
RUSHLIGHT_VECTOR_KERNEL(grouped_linear, grouped_linear,
    .inputs = {kFloatRows, kFloatWeight, kRows}, .output = kFloatRows,
    .suits = suits_layer<Op::GroupedLinear>, .cycles = gemm_cycles<Op::GroupedLinear>)
RUSHLIGHT_VECTOR_KERNEL(grouped_dequantizing_linear, grouped_dequantizing_linear,
    .inputs = {kRows, kIntegerWeight, kRows, kPanels}, .output = kFloatRows,
    .suits = suits_layer<Op::GroupedDequantizingLinear>,
    .cycles = gemm_cycles<Op::GroupedDequantizingLinear>)
RUSHLIGHT_VECTOR_KERNEL(grouped_integer_linear, grouped_integer_linear,
    .inputs = {kRows, kDotWeight, kRows, kPanels, kRows}, .output = kRequantizedRows,
    .suits = suits_layer<Op::GroupedIntegerLinear>, .cycles = gemm_cycles<Op::GroupedIntegerLinear>)
RUSHLIGHT_VECTOR_KERNEL(integer_stem_conv2d, integer_conv,
    .inputs = {kAny, kDotPanels, kRows, kFloatPanels, kRows}, .output = kRequantizedPixels,
    .suits = is_stem<Op::IntegerConv>, .cycles = gemm_cycles<Op::IntegerConv>)
RUSHLIGHT_VECTOR_KERNEL(integer_depthwise_conv2d, integer_conv,
    .inputs = {kPixels, kPanels, kRows, kFloatPanels, kRows}, .output = kRequantizedPixels,
    .suits = is_depthwise<Op::IntegerConv>, .cycles = window_cycles<Op::IntegerConv>)
RUSHLIGHT_VECTOR_KERNEL(integer_conv2d, integer_conv,
    .inputs = {kPixels, kDotPanels, kRows, kFloatPanels, kRows}, .output = kRequantizedPixels,
    .suits = suits_layer<Op::IntegerConv>, .cycles = gemm_cycles<Op::IntegerConv>)
RUSHLIGHT_VECTOR_KERNEL(integer_pool2d, integer_pool,
    .inputs = {kPixels}, .output = kPixels, .cycles = window_cycles<Op::IntegerPool>)
RUSHLIGHT_VECTOR_KERNEL(lookup, lookup, .inputs = {kAny, kRows}, .cycles = per_results<1, 2>)
// It is packed as for a linear layer, so that a table which is tied to one is stored once.
RUSHLIGHT_SCALAR_KERNEL(dequantizing_take, dequantizing_take,
    .inputs = {kAnyLayout, kAnyLayout}, .output = kRows, .cycles = per_results<2, 1>,
    .has_independent_rows = always)
// clang-format on

#undef RUSHLIGHT_VECTOR_KERNEL
#undef RUSHLIGHT_SCALAR_KERNEL
