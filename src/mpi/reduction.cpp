#include "mpi/reduction.hpp"

#include "core/settings.hpp"
#include "memory/fill_payload.hpp"
#include "mpi/device/staging.hpp"

namespace allfold::mpi {
namespace {

using memory::SumPayload;

/// The form for a reduction of floats that plain steps, each rounded, would not do for.
std::optional<SumPayload::Form> sum_form(Op op, Element element, const Options& options,
                                         int ranks) {
  if (element.is_pair()) return std::nullopt;
  static const bool always_reproducible = settings().reproducible;
  const Scalar scalar = element.value;
  if ((options.reproducible || always_reproducible) && op.is(sum) &&
      SumPayload::can_reproduce(scalar)) {
    return SumPayload::reproducible(scalar, ranks);
  }
  if ((scalar == Scalar::float16 || scalar == Scalar::bfloat16) && ranks > 2 &&
      (op.is(sum) || op.is(prod))) {
    return SumPayload::widened(op.builtin(), scalar);
  }
  return std::nullopt;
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

}  // namespace

Reduction::Reduction(const AnyType& type, const AnyOp& op, const Options& options, int ranks)
    : type_{type}, operation_{op, type_} {
  const Op checked = operation_.op();
  if (op.kind == AnyOp::Kind::handle && (checked.is(replace) || checked.is(no_op))) {
    fail(ErrorCode::invalid_op, "MPI_REPLACE and MPI_NO_OP are not allowed in a collective");
  }
  const auto element = layout().uniform_element();
  if (options.fill && element) {
    if (auto filled = memory::make_fill_payload(checked, *element, *options.fill)) {
      payload_ = forms_.emplace<std::unique_ptr<memory::Payload>>(std::move(filled)).get();
      return;
    }
  }
  if (const auto form = element ? sum_form(checked, *element, options, ranks) : std::nullopt) {
    payload_ = &forms_.emplace<memory::SumPayload>(element->value, *form);
    is_widened_ = form->encode != nullptr && form->size == sizeof(float);
    is_binned_ = form->encode != nullptr && !is_widened_;
    return;
  }
  if (options.reproducible && checked.is(sum)) require_no_floats(layout());
  if (checked.is_builtin() && element) {
    payload_ = &forms_.emplace<memory::ElementPayload>(checked.builtin(), *element);
  } else {
    require_support(checked, layout());
    payload_ = &forms_.emplace<memory::ItemPayload>(checked, layout());
  }
}

void Reduction::fold_at_once() {
  if (!is_binned_) return;
  const Scalar scalar = layout().uniform_element().value_or(Element{}).value;
  if (const auto form = SumPayload::reproducible_at_once(scalar))
    payload_ = &forms_.emplace<memory::SumPayload>(scalar, *form);
}

void Reduction::stage_for(const Call& call, int ranks, const Options& options) {
  const bool is_packed = std::holds_alternative<memory::ItemPayload>(forms_);
  staged_ =
      stage(*payload_, is_packed ? std::nullopt : layout().uniform_element(), call, ranks, options);
  if (staged_) payload_ = staged_.get();
}

std::optional<DeviceWork> Reduction::device_work() const {
  if (!is_elementwise() && !is_widened_) return std::nullopt;
  const Element element = layout().uniform_element().value_or(Element{});
  if (!memory::device_computes(element)) return std::nullopt;
  return DeviceWork{op().builtin(), element,
                    is_widened_ ? memory::Flat::widened : memory::Flat::array};
}

}  // namespace allfold::mpi
