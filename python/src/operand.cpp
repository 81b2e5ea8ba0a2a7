#include "operand.hpp"

#include <cstring>

#include "allfold/spans.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "memory/device/reach.hpp"

namespace allfold::python {

Operand::Operand(nanobind::handle object, const char* name, Access access, bool is_pairs)
    : object_{nanobind::borrow(object)}, name_{name}, access_{access} {
  if (!is_pairs) {
    values_ = Array{object, name, access};
    return;
  }
  if (!nanobind::isinstance<nanobind::tuple>(object) || nanobind::len(object) != 2)
    fail(ErrorCode::invalid_type, "for minloc and maxloc, {} must be a tuple (values, indices)",
         name);
  values_ = Array{object[0], name, access};
  indices_ = Array{object[1], name, access};
  detail::require_length(name, "indices", indices_.count(), count());
  if (!is_valid(element()))
    fail(ErrorCode::invalid_type, "minloc and maxloc do not take {}", name_of(element()));
  if (memory::gpu_holding({values_.bytes()}) >= 0 || memory::gpu_holding({indices_.bytes()}) >= 0)
    fail(ErrorCode::invalid_buffer, "for minloc and maxloc, {} must be in host memory", name);
  pairs_.resize((Count{count()} * Bytes{type().item_size}).value());
  copy_pairs(Access::read);
}

AnyType Operand::type() const { return {element(), to_bytes(extent_of(element())).value()}; }

void Operand::require_type_of(const Operand& data) const {
  if (data.element() != element())
    fail(ErrorCode::invalid_type, "data is {}, but out is {}", name_of(data.element()),
         name_of(element()));
}

void Operand::copy_pairs(Access direction) const {
  const std::size_t extent = type().item_size;
  const auto copy = [&](const Array& members, std::size_t offset) {
    const std::size_t size = members.item_size();
    for (std::size_t at = 0; at < count(); ++at) {
      std::byte* member = static_cast<std::byte*>(members.data()) + at * size;
      std::byte* paired = &pairs_[at * extent + offset];
      direction == Access::read ? std::memcpy(paired, member, size)
                                : std::memcpy(member, paired, size);
    }
  };
  copy(values_, 0);
  copy(indices_, to_bytes(index_offset(element())).value());
}

// Where an array has to be copied, a second copy lies elsewhere.
void Operand::refresh() {
  if (!object_.is_valid()) return;
  Operand now{object_, name_, access_, is_pairs()};
  if (now.element() != element() || now.count() != count() ||
      (!is_pairs() && count() != 0 && now.data() != data())) {
    fail(ErrorCode::invalid_buffer,
         "in a persistent call, {} must be contiguous, and keep its memory, type and size", name_);
  }
  std::ranges::copy(now.pairs_, pairs_.begin());
  values_ = std::move(now.values_);
  indices_ = std::move(now.indices_);
}

void Operand::commit() const {
  if (access_ == Access::read) return;
  if (is_pairs()) copy_pairs(Access::write);
  values_.commit();
  indices_.commit();
}

}  // namespace allfold::python
