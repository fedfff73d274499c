// The parts of SymInt's canonical form that its simplification rules need.
#pragma once

#include "compiler/ir/sym_int.h"

namespace rushlight {

/// An atom as it stands, with no simplification.
SymInt make_atom(Atom::Kind kind, const SymInt& left, const SymInt& right);

/// The quotient, if `divisor` divides `dividend` as polynomials.
std::optional<SymInt> divide_exactly(const SymInt& dividend, const SymInt& divisor);

}  // namespace rushlight
