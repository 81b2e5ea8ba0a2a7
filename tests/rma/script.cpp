#include "script.hpp"

#include <cstring>
#include <numeric>

#include "../kernels/operands.hpp"
#include "kernels/kernel_set.hpp"
#include "kernels/storage.hpp"

namespace allfold::testing {
namespace {

constexpr std::byte guard{0xa5};
constexpr std::size_t margin = 64;

MPI_Op handle_of(BuiltinOp op) {
  return std::array{MPI_SUM,  MPI_PROD, MPI_MIN,  MPI_MAX,    MPI_LAND,   MPI_LOR,     MPI_LXOR,
                    MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP}
      .at(static_cast<std::size_t>(op));
}

AnyType argument_of(const ModelledType& type) {
  if (type.handle() != MPI_DATATYPE_NULL) return type.handle();
  return {type.entries()[0].element, static_cast<std::size_t>(type.extent())};
}

std::string shape_of(const ModelledType& type) {
  std::string text = "at";
  for (const TypeMapEntry& entry : type.entries()) text += fmt::format(" {}", entry.offset);
  return fmt::format("{} of {}", text, type.extent());
}

/// Floats are small whole numbers, so that the MPI's arithmetic must agree with ours.
void put_scalar(Random& random, Scalar scalar, std::byte* to) {
  using kernels::store;
  const std::uint64_t bits = random();
  const auto number = static_cast<float>(bits % 4 + 1) * (bits % 3 == 0 ? -1.0F : 1.0F);
  switch (scalar) {
    case Scalar::none: return;
    case Scalar::boolean: *to = std::byte{bits % 2 == 0}; return;
    case Scalar::float16: store(Float16::from_float(number), to); return;
    case Scalar::bfloat16: store(BFloat16::from_float(number), to); return;
    case Scalar::float32: store(number, to); return;
    case Scalar::float64: store(static_cast<double>(number), to); return;
    case Scalar::long_double: store(static_cast<long double>(number), to); return;
    case Scalar::complex128: store(std::complex<double>{number, 1}, to); return;
    default:
      const std::uint64_t integer = bits % 3 == 0 ? bits >> 62 : bits;
      std::memcpy(to, &integer, traits_of(scalar).size);
  }
}

/// Sets `state = values OP state`, one element at a time.
void apply_plainly(BuiltinOp op, Element element, const Packed& values, Packed& state) {
  if (op == replace) std::ranges::copy(values, state.begin());
  if (op == replace || op == no_op) return;
  const kernels::ArrayKernel kernel = kernels::kernels_for("reference").array(op, element);
  const ModelledType plain{element};
  const std::span offsets = plain.offsets();
  std::array<std::byte, 32> left{};
  std::array<std::byte, 32> right{};
  for (std::size_t at = 0; at < values.size(); at += offsets.size()) {
    for (std::size_t byte = 0; byte < offsets.size(); ++byte) {
      left[offsets[byte]] = values[at + byte];
      right[offsets[byte]] = state[at + byte];
    }
    kernel(left.data(), right.data(), right.data(), 1);
    for (std::size_t byte = 0; byte < offsets.size(); ++byte)
      state[at + byte] = right[offsets[byte]];
  }
}

bool can_be_swapped(Element element) {
  return !element.is_pair() && (supports(bit_and, element) || supports(logical_and, element));
}

}  // namespace

Script::Operand::Operand(const ModelledType& type, const Packed& before, const Packed& after)
    : items{static_cast<std::int64_t>(before.size() / type.size()), argument_of(type)},
      actual{type, before.size() / type.size(), guard},
      expected{type, before.size() / type.size(), guard} {
  actual.put(before);
  expected.put(after);
}

Script::Script(std::uint64_t seed, Element element, BuiltinOp op, std::size_t bytes)
    : random_{seed}, element_{element}, description_{name_of(element)} {
  const ModelledType& plain = types_.emplace_back(element);
  const std::size_t wanted = bytes / plain.size() + 1;
  do {
    target_type_ = &draw_type();
  } while (std::abs(target_type_->extent()) > 8 * std::ssize(target_type_->offsets()) &&
           bytes > 10'000);
  const ModelledType& origin_type = draw_type();
  const ModelledType& result_type = draw_type();
  description_ += fmt::format("; target {}; origin {}; result {}", shape_of(*target_type_),
                              shape_of(origin_type), shape_of(result_type));
  const std::size_t unit =
      std::lcm(target_type_->entries().size(),
               std::lcm(origin_type.entries().size(), result_type.entries().size()));
  const std::size_t units = wanted / unit + 1;
  const Packed before = draw_values(units * unit);
  Packed state = before;
  const std::vector ops = ops_for(element);
  for (int step = 0, steps = draw(random_, 1, 4); step < steps; ++step) {
    if (step > 0) op = ops[draw<std::size_t>(random_, 0, ops.size() - 1)];
    auto kind = static_cast<AccumulateCall::Kind>(draw(random_, 0, step == 0 ? 1 : 3));
    if (kind == AccumulateCall::Kind::compare_and_swap && !can_be_swapped(element))
      kind = AccumulateCall::Kind::fetch_and_op;
    if (kind == AccumulateCall::Kind::accumulate && op == no_op)
      kind = AccumulateCall::Kind::get_accumulate;
    if (kind >= AccumulateCall::Kind::fetch_and_op) {
      add_step(kind, kind == AccumulateCall::Kind::fetch_and_op ? op : replace, plain, plain, 1,
               state);
    } else {
      const std::size_t taken = step == 0 ? units : draw<std::size_t>(random_, 0, units);
      add_step(kind, op, origin_type, result_type, taken * unit, state);
    }
  }
  target_ = &operands_.emplace_back(*target_type_, before, state);
  const std::ptrdiff_t lead = target_->actual.bytes().data() - target_->actual.base();
  target_start_ = (std::max<std::ptrdiff_t>(lead, 0) + 15) / 16 * 16;
}

const ModelledType& Script::draw_type() {
  if (types_[0].handle() == MPI_DATATYPE_NULL) return types_[0];
  while (types_.emplace_back(random_, random_, std::span{&element_, 1}).entries().size() > 12)
    types_.pop_back();
  return types_.back();
}

Packed Script::draw_values(std::size_t elements) {
  const std::size_t size = size_of(element_).value();
  Packed values(elements * size);
  for (std::byte* at = values.data(); at != values.data() + values.size(); at += size) {
    put_scalar(random_, element_.value, at);
    put_scalar(random_, element_.index, at + traits_of(element_.value).size);
  }
  return values;
}

void Script::add_step(AccumulateCall::Kind kind, BuiltinOp op, const ModelledType& origin_type,
                      const ModelledType& result_type, std::size_t elements, Packed& state) {
  const Packed values = draw_values(elements);
  const Packed held(state.begin(), state.begin() + std::ssize(values));
  Step step{kind, op, elements, &operands_.emplace_back(origin_type, values, values)};
  if (kind != AccumulateCall::Kind::accumulate)
    step.result = &operands_.emplace_back(result_type, Packed(values.size(), guard), held);
  bool applies = true;
  if (kind == AccumulateCall::Kind::compare_and_swap) {
    const Packed compare = draw(random_, 0, 1) == 0 ? held : draw_values(1);
    step.compare = &operands_.emplace_back(origin_type, compare, compare);
    applies = compare == held;
  }
  if (applies) apply_plainly(op, element_, values, state);
  steps_.push_back(step);
  description_ +=
      fmt::format("; call {} with {} on {}", static_cast<int>(kind), name_of(op), elements);
}

void Script::prepare_target(std::span<std::byte> window) const {
  const std::span image = target_->actual.bytes();
  if (target_start_ + image.size() + margin > window.size())
    throw std::logic_error{"the script does not fit the window"};
  std::memset(window.data(), static_cast<int>(guard), target_start_ + image.size() + margin);
  std::ranges::copy(image, &window[target_start_]);
}

void Script::issue(DrivenWindow& window, int target) const {
  const std::int64_t base = static_cast<std::int64_t>(target_start_) +
                            (target_->actual.base() - target_->actual.bytes().data());
  for (const Step& step : steps_) {
    AccumulateCall access{
        step.kind,
        handle_of(step.op),
        step.origin->actual.base(),
        step.origin->items,
        target,
        base,
        {static_cast<std::int64_t>(step.elements / target_type_->entries().size()),
         argument_of(*target_type_)}};
    if (step.kind >= AccumulateCall::Kind::fetch_and_op) {
      access.displacement += target_type_->entries()[0].offset;
      access.target_items = step.origin->items;
    }
    if (step.result != nullptr) {
      access.result = step.result->actual.base();
      access.result_items = step.result->items;
    }
    if (step.compare != nullptr) access.compare = step.compare->actual.base();
    access.completes_locally = window.owner() == Owner::library && step.elements % 3 == 1;
    window.perform(access);
  }
}

bool Script::target_is_right(std::span<const std::byte> window) const {
  const std::span image = target_->expected.bytes();
  const auto is_guard = [](std::byte byte) { return byte == guard; };
  return std::ranges::all_of(window.first(target_start_), is_guard) &&
         std::memcmp(&window[target_start_], image.data(), image.size()) == 0 &&
         std::ranges::all_of(window.subspan(target_start_ + image.size(), margin), is_guard);
}

bool Script::origin_is_right() const {
  return std::ranges::all_of(operands_, [&](const Operand& operand) {
    return &operand == target_ || operand.actual == operand.expected;
  });
}

}  // namespace allfold::testing
