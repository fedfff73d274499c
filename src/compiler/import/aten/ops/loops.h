// Loops for translations whose work depends on data, or would not fit in memory all at once.
//
// A body builds its nodes in a region of its own, so it may use only the tensors that it is given:
// those that the loop carries, and those that it reads. Sizes are visible as they are.
#pragma once

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

using RegionBody = std::function<Values(rushlight::Graph& region, const Values& inputs)>;

/// A graph that takes tensors of the types of `operands`.
std::shared_ptr<rushlight::Graph> make_region(const Call& call, const Values& operands,
                                              const RegionBody& body);
/// The call's scope for `graph`, which may be a region.
Scope scope_in(const Call& call, rushlight::Graph& graph);

/// Whether any element of `mask` is set, with rank 0, as a loop's condition has.
Value any_set(Value mask);
/// Fails the call if any element of `mask` is set.
void refuse_any(const Call& call, Value mask, std::string message, Shape values = {});

/// Replaces `carried` by the body's results for as long as `holds` of it.
Values repeat_while(const Call& call, const Values& carried, const Values& read,
                    const std::function<Value(const Values& carried)>& holds,
                    const std::function<Values(const Values& carried, const Values& read)>& body);

/// The same for each step from 0 up to `count`.
Values repeat(const Call& call, const SymInt& count, const Values& carried, const Values& read,
              const std::function<Values(const SymInt& step, const Values& carried,
                                         const Values& read)>& body);

/// A run of rows. All of a loop's chunks have one length, so that its memory is planned once, and
/// the last ones may overlap those before them.
struct Chunk {
  SymInt start;
  SymInt length;
  SymInt first_new;  ///< The rows before this one were in an earlier chunk.

  Value of(Value x, int dim = 0) const { return slice(x, dim, start, length); }
};

/// Rows that are worked on in `count` chunks.
struct Chunks {
  SymInt rows;
  SymInt count;
};

/// The fewest chunks whose temporaries, of `row_elements` for each row, stay within a few times
/// `data_elements`, the size of the op's arguments and results.
Chunks chunks_within(const SymInt& rows, const SymInt& row_elements, const SymInt& data_elements);

/// Like `repeat`, for each chunk. One chunk needs no loop.
Values for_each_chunk(const Call& call, const Chunks& chunks, const Values& carried,
                      const Values& read,
                      const std::function<Values(const Chunk& chunk, const Values& carried,
                                                 const Values& read)>& body);

/// A tensor of `type`, of which the body gives each chunk along `dim`.
Value join_chunks(const Call& call, const Chunks& chunks, const Type& type, int dim,
                  const Values& read,
                  const std::function<Value(const Chunk& chunk, const Values& read)>& body);

}  // namespace rushlight::aten
