// MPICH's mpi_f08 takes array sections. It hands a reduction one datatype for both buffers, made
// from the receive buffer's strides, and ignores those of a buffer that has a block for each rank.
// So such sections are copied to plain arrays, as the compiler does for the other bindings.
#ifndef OPEN_MPI
#include <cstring>
#include <optional>

#include "abi/objects.hpp"
#include "memory/allocation.hpp"
#include "preload/fortran_routine.hpp"

namespace allfold::preload::fortran {
namespace {

/// How gfortran has passed an array of any rank since version 8.
struct Descriptor {
  struct Axis {
    std::ptrdiff_t stride;  ///< In units of `span`.
    std::ptrdiff_t first;
    std::ptrdiff_t last;

    [[nodiscard]] std::ptrdiff_t length() const { return last - first + 1; }
  };

  std::byte* base;
  std::ptrdiff_t offset;
  std::size_t element_size;
  int version;
  std::uint8_t rank;
  std::uint8_t type;
  short attribute;
  std::ptrdiff_t span;
  std::array<Axis, 15> axes;  ///< Only the first `rank` exist.

  [[nodiscard]] std::span<const Axis> shape() const { return {axes.data(), rank}; }

  [[nodiscard]] bool has_gaps() const {
    bool is_plain = true;
    auto expected = static_cast<std::ptrdiff_t>(element_size);
    for (const Axis& axis : shape()) {
      if (axis.length() <= 0) return false;  // It is empty, or of assumed size.
      is_plain &= axis.length() == 1 || axis.stride * span == expected;
      expected *= axis.length();
    }
    return !is_plain;
  }

  [[nodiscard]] bool lies_like(const Descriptor& other) const {
    return std::ranges::equal(shape(), other.shape(), [&](const Axis& own, const Axis& theirs) {
      return own.length() == theirs.length() && own.stride * span == theirs.stride * other.span;
    });
  }
};

class PlainCopy {
 public:
  explicit PlainCopy(const Descriptor& section) : section_{section} {
    Count count{1};
    for (const auto& axis : section.shape()) count = count.times(axis.length());
    memory_ = memory::Allocation{count * Bytes{section.element_size}};
    descriptor = {.base = memory_.data(),
                  .offset = -1,
                  .element_size = section.element_size,
                  .rank = 1,
                  .type = section.type,
                  .span = narrow<std::ptrdiff_t>(section.element_size),
                  .axes = {{{1, 1, narrow<std::ptrdiff_t>(count.value())}}}};
    copy(section.rank, section.base, memory_.data(), false);
  }

  void copy_back() const { copy(section_.rank, section_.base, memory_.data(), true); }

  Descriptor descriptor{};

 private:
  std::byte* copy(std::size_t axes, std::byte* spaced, std::byte* plain, bool goes_back) const {
    if (axes == 0) {
      std::memcpy(goes_back ? spaced : plain, goes_back ? plain : spaced, section_.element_size);
      return plain + section_.element_size;
    }
    const Descriptor::Axis& axis = section_.axes[axes - 1];
    for (std::ptrdiff_t index = 0; index < axis.length(); ++index)
      plain = copy(axes - 1, spaced + index * axis.stride * section_.span, plain, goes_back);
    return plain;
  }

  const Descriptor& section_;
  memory::Allocation memory_;
};

/// Where the two buffers and the communicator stand among a routine's arguments.
struct Places {
  std::size_t receive;
  std::optional<std::size_t> comm;
};

bool uses_gfortran(void* routine) {
  static const bool does = mpi_abi::Object::at(routine).find("_gfortran_stop_string") != nullptr;
  return does;
}

template <std::size_t N>
int refuse(Function function, Places places, const std::array<void*, N>& arguments) {
  return raise_current_error(name_of(function),
                             places.comm ? integer(arguments[*places.comm]) : MPI_COMM_NULL);
}

template <std::size_t N>
int with_plain_copies(Function function, Places places, void* routine,
                      std::array<void*, N> arguments) {
  if (!uses_gfortran(routine)) return pass_on(routine, arguments);
  std::optional<PlainCopy> input;
  std::optional<PlainCopy> output;
  const auto replace = [&](void*& argument, std::optional<PlainCopy>& copy) {
    const auto& section = *static_cast<const Descriptor*>(argument);
    if (section.has_gaps()) argument = &copy.emplace(section).descriptor;
  };
  try {
    replace(arguments[0], input);
    replace(arguments[places.receive], output);
  } catch (...) {
    return refuse(function, places, arguments);
  }
  const int status = pass_on(routine, arguments);
  if (output) output->copy_back();
  return status;
}

/// No copy outlives the call, so this takes only the sections that MPICH's one datatype describes.
template <std::size_t N>
int with_alike_sections(Function function, Places places, bool scatters, void* routine,
                        const std::array<void*, N>& arguments) {
  if (!uses_gfortran(routine)) return pass_on(routine, arguments);
  try {
    static const auto* const in_place = new Constant{"MPIR_F08_MPI_IN_PLACE"};
    const auto& input = *static_cast<const Descriptor*>(arguments[0]);
    const auto& output = *static_cast<const Descriptor*>(arguments[places.receive]);
    if ((input.has_gaps() || output.has_gaps()) &&
        (scatters || !(in_place->is_at(input.base) || input.lies_like(output)))) {
      fail(ErrorCode::invalid_buffer,
           "MPICH's mpi_f08 cannot describe these array sections; pass contiguous arrays");
    }
  } catch (...) {
    return refuse(function, places, arguments);
  }
  return pass_on(routine, arguments);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
// The large-count form has one name in MPICH 4.0, and another in MPICH 5.
#define ALLFOLD_WITH_SECTIONS(name, ...)                 \
  ALLFOLD_SYMBOL(mpi_##name##_f08ts_, __VA_ARGS__)       \
  ALLFOLD_SYMBOL(mpi_##name##_f08ts_large_, __VA_ARGS__) \
  ALLFOLD_SYMBOL(mpi_##name##_c_f08ts_, __VA_ARGS__)

#define ALLFOLD_COPYING(name, arity, receive, comm) \
  ALLFOLD_WITH_SECTIONS(name, arity,                \
                        with_plain_copies(Function::name, {receive, comm}, original(), arguments))

#define ALLFOLD_CHECKING(name, arity, comm, scatters) \
  ALLFOLD_WITH_SECTIONS(                              \
      name, arity,                                    \
      with_alike_sections(Function::name, {1, comm}, scatters, original(), arguments))

#define ALLFOLD_REDUCTION_OF_SECTIONS(name, blocking, nonblocking, persistent, scatters) \
  ALLFOLD_COPYING(name, blocking, 1, blocking - 1)                                       \
  ALLFOLD_CHECKING(i##name, nonblocking, blocking - 1, scatters)                         \
  ALLFOLD_CHECKING(name##_init, persistent, blocking - 1, scatters)

ALLFOLD_REDUCTION_OF_SECTIONS(allreduce, 6, 7, 8, false)
ALLFOLD_REDUCTION_OF_SECTIONS(reduce, 7, 8, 9, false)
ALLFOLD_REDUCTION_OF_SECTIONS(reduce_scatter, 6, 7, 8, true)
ALLFOLD_REDUCTION_OF_SECTIONS(reduce_scatter_block, 6, 7, 8, true)
ALLFOLD_REDUCTION_OF_SECTIONS(scan, 6, 7, 8, false)
ALLFOLD_REDUCTION_OF_SECTIONS(exscan, 6, 7, 8, false)
ALLFOLD_COPYING(reduce_local, 5, 1, std::nullopt)
ALLFOLD_COPYING(gather, 8, 3, 7)
ALLFOLD_COPYING(gatherv, 9, 3, 8)
ALLFOLD_COPYING(scatter, 8, 3, 7)
ALLFOLD_COPYING(scatterv, 9, 4, 8)
ALLFOLD_COPYING(allgather, 7, 3, 6)
ALLFOLD_COPYING(allgatherv, 8, 3, 7)
ALLFOLD_COPYING(alltoall, 7, 3, 6)
ALLFOLD_COPYING(alltoallv, 9, 4, 8)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace allfold::preload::fortran
#endif
