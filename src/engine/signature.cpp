#include "engine/signature.hpp"

#include <bit>
#include <cmath>

#include "core/settings.hpp"
#include "engine/compression/streams.hpp"
#include "memory/average_payload.hpp"
#include "memory/sum_payload.hpp"

namespace allfold::engine {
namespace {

/// The buffer by which a rank's sizes and type are judged: one that has all shares, if any has.
bool is_judged_by_send(const Call& call) {
  const CollectiveTraits& traits = traits_of(call.kind);
  if (call.send.size().is_zero() != call.receive.size().is_zero())
    return call.receive.size().is_zero();
  return traits.send.is_divided || !traits.receive.is_divided;
}

void measure(Signature& signature, const Call& call, int ranks) {
  if (has_private_sizes(call.kind, call.shares_vary)) return;
  const bool by_send = is_judged_by_send(call);
  const ConstBuffer buffer = by_send ? call.send : ConstBuffer(call.receive);
  const Shares& shares = by_send ? call.send_shares : call.receive_shares;
  signature.size = signature.whole = buffer.size();
  if (!has_shares(call.kind) || buffer.size().is_zero()) return;
  if (shares.longest().is_zero()) {
    signature.whole = signature.size.times(ranks);
    return;
  }
  signature.size = shares.longest() * buffer.layout->size();
  for (int rank = 0; call.shares_vary && rank < ranks; ++rank) {
    signature.shares_hash =
        mix(signature.shares_hash, (shares.of(rank).count * buffer.layout->size()).value());
  }
}

void require_no_floats(const Layout& layout) {
  const std::array uniform{layout.uniform_element().value_or(Element{})};
  for (const Element element : layout.uniform_element() ? uniform : layout.mixed_elements()) {
    const Family family = traits_of(element.value).family;
    if (!element.is_pair() && (family == Family::floating || family == Family::complex)) {
      fail(ErrorCode::invalid_type,
           "a reproducible sum takes one kind of float of up to 64 bits, not {}{}",
           name_of(element), layout.uniform_element() ? "" : " among other types");
    }
  }
}

void require_average(const Signature& signature) {
  if (is_scan(signature.kind)) fail(ErrorCode::invalid_op, "avg cannot be used in a scan");
  if (!memory::AveragePayload::takes(signature.element))
    fail(ErrorCode::invalid_op, "avg takes one kind of real or complex float of up to 64 bits");
  // Their sum would be rounded to 16 bits before it is divided, and could overflow there.
  if (size_of(signature.element) == Bytes{2} &&
      (signature.tolerance.bound || (signature.reproducible && signature.operands > 2))) {
    fail(ErrorCode::invalid_op,
         "avg of 16-bit floats cannot be reproducible or have an error_bound");
  }
}

void describe_arithmetic(Signature& signature, Op op, const Terms& terms, const Layout& layout) {
  require_support(op, layout);
  signature.commutes = op.commutes();
  signature.averages = terms.averages;
  signature.is_trusted_elsewhere = terms.is_trusted_elsewhere;
  signature.item_size = layout.size();
  if (!op.is_builtin()) return;

  signature.op = op.builtin();
  const Element element = signature.element = layout.uniform_element().value_or(Element{});
  signature.reproducible = op.is(sum) && (terms.options.reproducible || settings().reproducible) &&
                           !element.is_pair() && memory::SumPayload::can_reproduce(element.value);
  if (op.is(sum) && terms.options.reproducible && !signature.reproducible)
    require_no_floats(layout);
  if (terms.averages) require_average(signature);
}

void require_compressible(const Signature& signature, Scalar scalar, const Terms& terms) {
  using enum ErrorCode;
  const std::optional<double> bound = signature.tolerance.bound;
  if (!bound) fail(invalid_argument, "fill needs an error_bound; 0 is lossless");
  if (!std::isfinite(*bound) || *bound < 0)
    fail(invalid_argument, "error_bound is {}, but must be finite and not negative", *bound);
  if (terms.options.threads < 1)
    fail(invalid_argument, "threads is {}, but must be at least 1", terms.options.threads);
  if (const char* obstacle = obstacle_to_compression(signature)) {
    const bool is_the_op = !is_scan(signature.kind) && !signature.reproducible;
    fail(is_the_op ? invalid_op : invalid_argument, "{}{}", obstacle,
         is_the_op && terms.op ? fmt::format(", not {}", name_of(*terms.op)) : "");
  }
  if (scalar == Scalar::byte) refuse_compressed_type();
  if (scalar != Scalar::none) codec::validate(grid_for(signature, scalar));
}

Scalar scalar_of(const ConstBuffer& buffer) {
  if (buffer.size().is_zero()) return Scalar::none;
  const Element element = buffer.layout->uniform_element().value_or(Element{});
  const bool is_float =
      !element.is_pair() && element.value >= Scalar::float16 && element.value <= Scalar::float64;
  return is_float ? element.value : Scalar::byte;
}

std::uint64_t kinds_in(Element element) {
  return 1ULL << static_cast<int>(element.value) |
         (element.is_pair() ? 1ULL << static_cast<int>(element.index) : 0);
}

/// The same for all types of one signature. It is exact for a single kind of scalar, and otherwise
/// a hash of the kinds and of which comes first.
std::uint8_t type_code_of(const ConstBuffer& buffer) {
  static_assert(scalar_table.size() <= 32);
  if (buffer.size().is_zero()) return Stamp::any_type;
  const Layout::Node* first = &buffer.layout->root();
  while (!first->is_leaf()) first = &first->children->front();
  const Scalar scalar = first->element.value;
  std::uint64_t kinds = kinds_in(first->element);
  for (const Element element : buffer.layout->mixed_elements()) kinds |= kinds_in(element);
  if (std::has_single_bit(kinds)) return static_cast<std::uint8_t>(scalar);
  return static_cast<std::uint8_t>(32 + (kinds * 37 + static_cast<unsigned>(scalar)) % 223);
}

std::uint64_t hash_of_terms(const Signature& signature) {
  const auto& [bound, fill] = signature.tolerance;
  std::uint64_t hash = signature.shares_hash + (static_cast<std::uint64_t>(signature.root) << 8 |
                                                static_cast<unsigned>(signature.kind));
  hash = hash << 3 | (signature.reproducible ? 4 : 0) | (signature.averages ? 2 : 0) |
         (signature.shares_vary ? 1 : 0);
  // Adding 0 turns -0 into 0.
  if (bound) hash = mix(hash, std::bit_cast<std::uint64_t>(*bound + 0.0));
  return fill ? mix(~hash, std::bit_cast<std::uint64_t>(*fill)) : hash;
}

}  // namespace

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (std::rotl(hash, 29) + value + 1) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 32);
}

std::string Tolerance::description() const {
  const std::string text = bound ? fmt::format("error_bound {}", *bound + 0.0) : "no error_bound";
  return fill ? fmt::format("{} and fill {}", text, *fill) : text;
}

std::uint64_t Signature::hash() const {
  return mix(mix(hash_of_terms(*this), static_cast<std::uint64_t>(op.value_or(no_op))),
             size.value());
}

Signature signature_of(const Call& call, const Terms& terms, int ranks, int operands) {
  Signature signature{.kind = call.kind,
                      .timing = terms.timing,
                      .client = terms.client,
                      .shares_vary = call.shares_vary,
                      .root = has_root(call.kind) ? call.root : 0,
                      .operands = operands,
                      .tolerance = {terms.options.error_bound, terms.options.fill}};
  measure(signature, call, ranks);
  if (terms.op) describe_arithmetic(signature, *terms.op, terms, *call.send.layout);
  if (terms.client == Client::library && (terms.options.error_bound || terms.options.fill))
    require_compressible(signature, scalar_in(call), terms);
  return signature;
}

Stamp stamp_of(const Signature& signature, const Call& call, const Terms& terms) {
  static_assert(builtin_op_count < 15);
  if (signature.client == Client::drop_in) return {};
  std::uint8_t type = type_code_of(is_judged_by_send(call) ? call.send : ConstBuffer(call.receive));
  if (terms.matches_any_type ||
      (only_moves(call.kind) && type == static_cast<std::uint8_t>(Scalar::byte)))
    type = Stamp::any_type;
  return Stamp{type, signature.op ? static_cast<unsigned>(*signature.op) + 1 : 15}.with(
      hash_of_terms(signature));
}

Scalar scalar_in(const Call& call) {
  const Scalar sent = scalar_of(call.send);
  const Scalar received = scalar_of(call.receive);
  if (sent == Scalar::none) return received;
  return received == Scalar::none || received == sent ? sent : Scalar::byte;
}

const char* obstacle_to_compression(const Signature& signature) {
  if (is_scan(signature.kind)) return "error_bound cannot be used in a scan";
  if (!only_moves(signature.kind) && signature.op != sum && signature.op != min &&
      signature.op != max) {
    return "error_bound needs sum, avg, min or max";
  }
  // Values that travel exactly add in floating point, where only two operands have no order.
  return signature.reproducible && signature.operands > 2
             ? "a sum of more than 2 ranks cannot be reproducible with an error_bound"
             : nullptr;
}

}  // namespace allfold::engine
