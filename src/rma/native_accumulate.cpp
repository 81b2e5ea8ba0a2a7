#include "rma/native_accumulate.hpp"

#include <numeric>

#include "memory/device/resources.hpp"
#include "mpi/native_count.hpp"
#include "mpi/operation.hpp"
#include "mpi/status.hpp"
#include "mpi/type_contents.hpp"

namespace allfold::mpi::rma {
namespace {

/// Some MPIs take the top bit for a sign.
template <class Unsigned>
bool mpi_orders(std::initializer_list<MPI_Datatype> types) {
  return std::ranges::all_of(types, [](MPI_Datatype type) {
    const Unsigned high = ~Unsigned{0};
    Unsigned greater = 1;
    Unsigned lesser = 1;
    return PMPI_Reduce_local(&high, &greater, 1, type, MPI_MAX) == MPI_SUCCESS &&
           PMPI_Reduce_local(&high, &lesser, 1, type, MPI_MIN) == MPI_SUCCESS && greater == high &&
           lesser == 1;
  });
}

constexpr std::uint32_t bit_of(Scalar scalar) { return 1U << static_cast<unsigned>(scalar); }

/// The MPI wants the very handle that the target's type is made of.
MPI_Datatype basic_type_of(MPI_Datatype type) {
  if (predefined_layout(type) != nullptr) return type;
  const TypeContents contents{type};
  for (const MPI_Datatype part : contents.types()) {
    MPI_Count size = 0;
    check(PMPI_Type_size_x(part, &size));
    if (size != 0) return basic_type_of(part);
  }
  return type;
}

}  // namespace

std::uint32_t scalars_that_mpi_gets_right([[maybe_unused]] MPI_Win window) {
  static const std::uint32_t scalars =
      bit_of(Scalar::int32) | bit_of(Scalar::int64) | bit_of(Scalar::float32) |
      bit_of(Scalar::float64) |
      (mpi_orders<std::uint32_t>({MPI_UNSIGNED, MPI_UINT32_T}) ? bit_of(Scalar::uint32) : 0) |
      (mpi_orders<std::uint64_t>({MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T})
           ? bit_of(Scalar::uint64)
           : 0);
#ifdef OPEN_MPI
  // A new window is named after its component. That which sends messages is sound. ucx adds floats
  // as integers in a fetch-and-op, misreads derived types, and lets a fetch see later updates. In
  // the others, 4-byte atomics give wrong values within a machine, and in 4.1 a long
  // compare-and-swap can crash.
  std::array<char, MPI_MAX_OBJECT_NAME> text{};
  int length = 0;
  if (window != MPI_WIN_NULL) check(PMPI_Win_get_name(window, text.data(), &length));
  const std::string_view name{text.data()};
  if (name.starts_with("pt2pt ")) return scalars;
  if (name.starts_with("ucx ")) return 0;
  return scalars & (bit_of(Scalar::float32) | bit_of(Scalar::float64));
#else
  return scalars;
#endif
}

bool mpi_misplaces_result([[maybe_unused]] const Update& update) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
  return update.fetches() && !update.result.layout->is_array(update.result.count);
#else
  return false;
#endif
}

bool NativeAccumulate::forward(const AccumulateCall& access, const Update& update,
                               const Place& place) {
  const std::size_t held_before = held_.size();
  try {
    call_mpi(access, update, place);
  } catch (...) {
    // The copies stay, as the MPI may have some of them, but a failed call has no result.
    for (Held& held : std::span{held_}.subspan(held_before)) held.is_result = false;
    throw;
  }
  return held_.size() != held_before;
}

void NativeAccumulate::call_mpi(const AccumulateCall& access, const Update& update,
                                const Place& place) {
  const auto [window, start, unit] = place;
  const AnyType& given = access.target_items.type;
  const MPI_Datatype type = given.item_size == 0 ? given.handle : predefined_type(update.element);
  const MPI_Datatype basic = basic_type_of(type);
  const ConstBuffer& from = update.origin;
  const std::byte* origin = as_host_array(
      update, {const_cast<void*>(from.base), from.count, from.layout}, update.combined, false);
  std::byte* result =
      update.fetches() ? as_host_array(update, update.result, update.touched, true) : nullptr;
  const MPI_Op op = predefined_op(update.op);

  if (access.kind == AccumulateCall::Kind::compare_and_swap) {
    const std::byte* compare = as_host_array(
        update, {const_cast<void*>(update.compare), Count{1}, from.layout}, Count{1}, false);
    check(PMPI_Compare_and_swap(origin, compare, result, basic, update.rank, start, window));
  } else if (access.kind == AccumulateCall::Kind::fetch_and_op) {
    check(PMPI_Fetch_and_op(origin, result, basic, update.rank, start, op, window));
  } else {
    // Slices of whole items start at whole displacements if their length is a multiple of the unit.
    const Layout& layout = *update.target.layout;
    const Count per_item = layout.size() / size_of(update.element);
    const std::size_t group = unit / std::gcd(unit, layout.extent().value());
    const std::size_t most = native_count_limit().value() / per_item.value();
    const Count step{update.target.count.value() <= most ? most : most / group * group};
    if (step.is_zero()) {
      fail(ErrorCode::overflow,
           "an item of the target has {} elements, which is too many for the MPI",
           per_item.value());
    }
    for (Count done; done < update.target.count;
         done += std::min(step, update.target.count - done)) {
      const Count items = std::min(step, update.target.count - done);
      const Count first = std::min(per_item.times(done.value()), update.touched);
      const Count count = per_item.times(items.value());
      const auto operands = narrow<NativeCount>(
          std::min(count, update.combined - std::min(first, update.combined)).value());
      const Offset skipped = first * extent_of(update.element);
      // MPICH 4.0 may abort when it fetches from a derived type that is contiguous.
      const Offset lead = layout.true_lower_bound();
      const bool is_plain = layout.is_array(items) && lead.value() % unit == 0;
      const MPI_Aint displacement =
          start + (done * layout.extent() + (is_plain ? lead : Offset{})).value() / unit;
      const auto length = narrow<NativeCount>((is_plain ? count : items).value());
      const MPI_Datatype target = is_plain ? basic : type;
      check(update.fetches() ? ALLFOLD_WIDEST(PMPI_Get_accumulate)(
                                   displace(origin, skipped), operands, basic,
                                   displace(result, skipped), narrow<NativeCount>(count.value()),
                                   basic, update.rank, displacement, length, target, op, window)
                             : ALLFOLD_WIDEST(PMPI_Accumulate)(displace(origin, skipped), operands,
                                                               basic, update.rank, displacement,
                                                               length, target, op, window));
    }
  }
}

std::byte* NativeAccumulate::as_host_array(const Update& update, const Buffer& buffer, Count count,
                                           bool is_result) {
  if (count.is_zero()) return nullptr;
  if (buffer.layout->is_array(buffer.count) && !memory::residence_of(buffer).is_on_device()) {
    return buffer.layout->first_byte(buffer.base);
  }
  auto copy = std::make_unique<HostCopy>(update.element, count);
  if (!is_result) copy->read(buffer);
  void* array = copy->buffer().base;
  held_.push_back({update.rank, std::move(copy), buffer, *buffer.layout, is_result});
  return static_cast<std::byte*>(array);
}

void NativeAccumulate::finish(std::optional<int> rank) {
  const auto is_done = [&](const Held& held) { return rank.value_or(held.rank) == held.rank; };
  for (const Held& held : held_) {
    if (is_done(held) && held.is_result) {
      held.copy->write({held.buffer.base, held.buffer.count, &held.layout});
    }
  }
  std::erase_if(held_, is_done);
}

}  // namespace allfold::mpi::rma
