#include "mpi/flat_buffer.hpp"

#include <dlfcn.h>

namespace allfold::mpi {

bool mpi_is_cuda_aware() {
  static const bool is_aware = [] {
    void* query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
  }();
  return is_aware;
}

FlatBuffer::FlatBuffer(const Blocks& blocks, Bytes unit, NativeAmount& amount)
    : blocks_{blocks},
      where_{blocks.shares != nullptr
                 ? memory::residence_of(*blocks.shares, blocks.whole, blocks.count)
                 : memory::residence_of(blocks.whole)} {
  const auto units_in = [&](int index) {
    return narrow<NativeCount>((blocks[index].size() / unit).value(), "a count");
  };
  amount.count = units_in(0);
  if (blocks.is_listed) {
    amount.counts.resize(blocks.count);
    amount.starts.resize(blocks.count);
    for (int index = 0; index < blocks.count; ++index) amount.counts[index] = units_in(index);
  }
  if (blocks.whole.size().is_zero() || lies_flat(unit, amount)) return;
  packed_ = memory::Allocation{blocks.whole.size()};
  std::int64_t start = 0;
  for (std::size_t index = 0; index < amount.starts.size(); start += amount.counts[index++])
    amount.starts[index] = narrow<NativeStart>(start, "a displacement");
}

bool FlatBuffer::lies_flat(Bytes unit, NativeAmount& amount) const {
  const ConstBuffer& whole = blocks_.whole;
  if (!whole.layout->is_packed(blocks_.shares == nullptr ? whole.count : Count{2}) ||
      (where_.is_on_device() && !mpi_is_cuda_aware())) {
    return false;
  }
  const auto step = narrow<std::int64_t>(unit.value());
  for (int index = 0; index < std::ssize(amount.starts); ++index) {
    const std::int64_t start = static_cast<const std::byte*>(blocks_[index].base) -
                               static_cast<const std::byte*>(whole.base);
    if (start % step != 0 || !std::in_range<NativeStart>(start / step)) return false;
    amount.starts[index] = static_cast<NativeStart>(start / step);
  }
  return true;
}

void* FlatBuffer::data() const {
  const ConstBuffer& whole = blocks_.whole;
  if (whole.size().is_zero()) return nullptr;
  return is_copy() ? packed_.data() : whole.layout->first_byte(const_cast<void*>(whole.base));
}

void FlatBuffer::for_each_block(const memory::StagedPayload::Sides& sides,
                                const auto& visit) const {
  if (!is_copy()) return;
  memory::BytePayload plain;
  std::optional<memory::StagedPayload> staged;
  if (where_.is_on_device()) staged.emplace(plain, std::nullopt, sides);
  memory::Payload& payload = staged ? static_cast<memory::Payload&>(*staged) : plain;
  std::span<std::byte> rest = packed_.bytes();
  for (int index = 0; index < blocks_.count; ++index) {
    const ConstBuffer block = blocks_[index];
    if (!block.size().is_zero()) visit(payload, block, rest.first(block.size().value()));
    rest = rest.subspan(block.size().value());
  }
  payload.finish();
}

void FlatBuffer::pack() const {
  for_each_block({.send = where_}, [](auto& payload, const ConstBuffer& block, auto bytes) {
    payload.encode(block, Count{}, bytes);
  });
}

void FlatBuffer::unpack() const {
  for_each_block({.receive = where_}, [](auto& payload, const ConstBuffer& block, auto bytes) {
    payload.decode(bytes, {const_cast<void*>(block.base), block.count, block.layout}, Count{});
  });
}

}  // namespace allfold::mpi
