#include "engine/payloads.hpp"

#include "memory/fill_payload.hpp"

namespace allfold::engine {
namespace {

using memory::SumPayload;

std::optional<SumPayload::Form> sum_form_of(const Signature& signature, Form form) {
  const Scalar scalar = signature.element.value;
  switch (form) {
    case Form::widened: return SumPayload::widened(signature.op.value_or(sum), scalar);
    case Form::reproducible: return SumPayload::reproducible(scalar, signature.operands);
    case Form::reproducible_at_once: return SumPayload::reproducible_at_once(scalar);
    default: return std::nullopt;
  }
}

}  // namespace

WireSize wire_size_of(const Signature& signature, Form form) {
  if (form == Form::bytes) return {Count{signature.size.value()}, Bytes{1}};
  if (form == Form::items) return {signature.size / signature.item_size, signature.item_size};
  const Element element = signature.element;
  const auto sum_form = sum_form_of(signature, form);
  return {
      signature.size / size_of(element),
      sum_form ? SumPayload::unit_size_of(element.value, *sum_form) : to_bytes(extent_of(element))};
}

Payloads::Payloads(Form form, const Signature& signature, const Terms& terms, const Call& call,
                   int ranks)
    : outermost_{&make_form(form, signature, terms, call)} {
  const bool is_packed = form == Form::bytes || form == Form::items;
  if (signature.averages && !is_packed) {
    average_ = std::make_unique<memory::AveragePayload>(
        *outermost_, signature.element, signature.operands, signature.tolerance.fill);
    outermost_ = average_.get();
  }
  if (memory::device() != nullptr)
    stage(is_packed ? std::nullopt : std::optional{signature.element}, call, ranks,
          terms.options.stream);
}

memory::Payload& Payloads::make_form(Form form, const Signature& signature, const Terms& terms,
                                     const Call& call) {
  // A mover's elements are only read and written, so any op will do for them.
  const BuiltinOp op = signature.op.value_or(sum);
  if (form == Form::bytes) return std::get<memory::BytePayload>(form_);
  if (form == Form::items)
    return form_.emplace<memory::ItemPayload>(terms.op.value_or(op), *call.send.layout);
  if (form == Form::filled) {
    return *form_.emplace<std::unique_ptr<memory::Payload>>(
        memory::make_fill_payload(op, signature.element, signature.tolerance.fill.value_or(0)));
  }
  if (const auto sum_form = sum_form_of(signature, form))
    return form_.emplace<SumPayload>(signature.element.value, *sum_form);
  return form_.emplace<memory::ElementPayload>(op, signature.element);
}

void Payloads::stage(std::optional<Element> element, const Call& call, int ranks, void* stream) {
  const auto locate = [&](const ConstBuffer& buffer, const Shares& shares) {
    return shares.longest().is_zero() ? memory::residence_of(buffer)
                                      : memory::residence_of(shares, buffer, ranks);
  };
  const memory::StagedPayload::Sides sides{
      locate(call.send, call.send_shares), locate(call.receive, call.receive_shares), stream,
      traits_of(call.kind).send.is_divided ? static_cast<std::size_t>(ranks) : 1};
  if (!sides.send.is_on_device() && !sides.receive.is_on_device() && stream == nullptr) return;
  staged_ = std::make_unique<memory::StagedPayload>(*outermost_, element, sides);
  outermost_ = staged_.get();
}

}  // namespace allfold::engine
