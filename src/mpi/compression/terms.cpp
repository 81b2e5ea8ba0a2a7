#include "mpi/compression/terms.hpp"

#include <cmath>

namespace allfold::mpi::compression {
namespace {

Scalar scalar_of(const ConstBuffer& buffer) {
  if (buffer.size().is_zero()) return Scalar::none;
  const Element element = buffer.layout->uniform_element().value_or(Element{});
  const bool is_float =
      !element.is_pair() && element.value >= Scalar::float16 && element.value <= Scalar::float64;
  return is_float ? element.value : Scalar::byte;
}

bool is_scan(Collective kind) { return kind == Collective::scan || kind == Collective::exscan; }

bool has_compressed_form(Op op) { return op.is(sum) || op.is(min) || op.is(max); }

/// Values that travel exactly add in floating point, where only two operands have no order.
bool breaks_reproducibility(const Terms& terms, int ranks) {
  return terms.reproducible && terms.op && terms.op->is(sum) && ranks > 2;
}

}  // namespace

std::string Tolerance::description() const {
  // Adding 0 turns -0 into 0.
  const std::string text = bound ? fmt::format("error_bound {}", *bound + 0.0) : "no error_bound";
  return fill ? fmt::format("{} and fill {}", text, *fill) : text;
}

Scalar scalar_in(const Call& call) {
  const Scalar sent = scalar_of(call.send);
  const Scalar received = scalar_of(call.receive);
  if (sent == Scalar::none) return received;
  return received == Scalar::none || received == sent ? sent : Scalar::byte;
}

bool can_compress(Collective kind, const Terms& terms, int ranks) {
  return !is_scan(kind) && (!terms.op || has_compressed_form(*terms.op)) &&
         !breaks_reproducibility(terms, ranks);
}

void require_compressible(Collective kind, const Terms& terms, Scalar scalar, int ranks) {
  using enum ErrorCode;
  if (!terms.tolerance.bound) {
    fail(invalid_argument, "fill needs an error_bound; 0 is lossless");
  }
  if (const double bound = *terms.tolerance.bound; !std::isfinite(bound) || bound < 0) {
    fail(invalid_argument, "error_bound is {}, but must be finite and not negative", bound);
  }
  if (terms.threads < 1)
    fail(invalid_argument, "threads is {}, but must be at least 1", terms.threads);
  if (is_scan(kind)) fail(invalid_argument, "error_bound cannot be used in a scan");
  if (terms.op && !has_compressed_form(*terms.op)) {
    fail(invalid_op, "error_bound needs sum, min or max, not {}", name_of(*terms.op));
  }
  if (scalar == Scalar::byte) {
    fail(invalid_type,
         "error_bound needs data of one floating type of up to 64 bits, the same on all ranks");
  }
  if (breaks_reproducibility(terms, ranks)) {
    fail(invalid_argument, "a sum of more than 2 ranks cannot be reproducible with an error_bound");
  }
  if (scalar != Scalar::none) codec::validate(grid_for(terms, scalar, ranks));
}

codec::Grid grid_for(const Terms& terms, Scalar scalar, int ranks) {
  return {scalar, terms.tolerance.bound.value_or(0), terms.tolerance.fill,
          terms.op && terms.op->is(sum) ? ranks : 1};
}

void refuse_tolerance(const Options& options, const char* where) {
  fail(ErrorCode::invalid_argument, "{} cannot be used in {}",
       options.error_bound ? "error_bound" : "fill", where);
}

}  // namespace allfold::mpi::compression
