#include "mpi/type_import.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "mpi/predefined_types.hpp"
#include "mpi/status.hpp"
#include "mpi/type_contents.hpp"

namespace allfold::mpi {
namespace {

/// Keeps the recursion within a thread's stack.
constexpr int max_depth = 256;

Layout import_at(MPI_Datatype type, int depth);

Count size_in_bytes(MPI_Datatype type) {
  MPI_Count size = 0;
  check(PMPI_Type_size_x(type, &size));
  return Count{narrow<std::size_t>(size, "a datatype's size")};
}

Layout opaque(MPI_Datatype type) {
  return Layout::of({Scalar::byte}).repeated(size_in_bytes(type));
}

Layout fortran_kind(MPI_Datatype type, Family family, TypeContents& contents) {
  Scalar scalar = scalar_with(family, size_in_bytes(type).value());
  if (scalar == Scalar::none) return opaque(type);
  // Two kinds of real take 16 bytes, and Fortran picks the less precise one that is enough.
  if (contents.next_int() <= std::numeric_limits<long double>::digits10) {
    if (scalar == Scalar::float128) scalar = Scalar::long_double;
    if (scalar == Scalar::complex256) scalar = Scalar::complex_long_double;
  }
  return Layout::of({scalar});
}

Offset in_extents(std::int64_t items, const Layout& item) {
  const Offset distance = item.extent().times(narrow<std::size_t>(std::abs(items)));
  return items < 0 ? Offset{} - distance : distance;
}

Offset next_displacement(TypeContents& contents, const Layout& item) {
  const int combiner = contents.combiner();
  const bool counts_items = combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_INDEXED ||
                            combiner == MPI_COMBINER_INDEXED_BLOCK;
  return counts_items ? in_extents(contents.next_number(), item) : contents.next_address();
}

Layout vector(TypeContents& contents, const Layout& item) {
  const Count blocks = contents.next_count();
  const Count length = contents.next_count();
  return item.repeated(length).repeated(blocks, next_displacement(contents, item));
}

/// Any of the four indexed types.
[[gnu::flatten]] Layout indexed(TypeContents& contents, const Layout& item) {
  const bool one_length = contents.combiner() == MPI_COMBINER_INDEXED_BLOCK ||
                          contents.combiner() == MPI_COMBINER_HINDEXED_BLOCK;
  std::vector<Layout::Block> blocks(contents.next_count().value());
  const Count length = one_length ? contents.next_count() : Count{};
  Count items;
  for (Layout::Block& block : blocks)
    block.end = items += one_length ? length : contents.next_count();
  for (Layout::Block& block : blocks) block.place = next_displacement(contents, item);
  return item.indexed(std::move(blocks));
}

Layout structure(TypeContents& contents, std::span<const Layout> items) {
  std::vector<LayoutMember> members(contents.next_count().value());
  for (std::size_t index = 0; index < members.size(); ++index)
    members[index].layout = items[index].repeated(contents.next_count());
  for (LayoutMember& member : members) member.displacement = contents.next_address();
  return Layout::structure(members);
}

/// Along one axis of `size` items: blocks of `block` items, `period` apart, from `start` on.
struct Axis {
  Count size;
  Count start;
  Count block;
  Count period;
};

Layout select(const Layout& item, const Axis& axis) {
  const Offset step = item.extent();
  Layout chosen;
  if (axis.start < axis.size && !axis.block.is_zero()) {
    const Count earlier{(axis.size - axis.start - Count{1}).value() / axis.period.value()};
    const Count last = axis.start + earlier * axis.period;
    const std::array members{
        LayoutMember{axis.start * step,
                     item.repeated(axis.block).repeated(earlier, axis.period * step)},
        LayoutMember{last * step, item.repeated(std::min(axis.block, axis.size - last))}};
    chosen = Layout::structure(members);
  }
  return chosen.resized(Offset{}, axis.size * step);
}

Layout select(Layout item, std::vector<Axis> axes, int order) {
  if (order == MPI_ORDER_C) std::ranges::reverse(axes);
  for (const Axis& axis : axes) item = select(item, axis);
  return item;
}

Layout subarray(TypeContents& contents, const Layout& item) {
  std::vector<Axis> axes(contents.next_int());
  for (Axis& axis : axes) axis.size = axis.period = contents.next_count();
  for (Axis& axis : axes) axis.block = contents.next_count();
  for (Axis& axis : axes) axis.start = contents.next_count();
  return select(item, axes, contents.next_int());
}

Count block_length(int distribution, int argument, Count size, std::size_t processes) {
  if (distribution == MPI_DISTRIBUTE_NONE) return size;
  if (argument != MPI_DISTRIBUTE_DFLT_DARG) return Count{narrow<std::size_t>(argument)};
  if (distribution == MPI_DISTRIBUTE_CYCLIC) return Count{1};
  return Count{(size.value() + processes - 1) / processes};
}

Layout distributed_array(TypeContents& contents, const Layout& item) {
  auto grid = narrow<std::size_t>(contents.next_int());
  const auto rank = narrow<std::size_t>(contents.next_int());
  std::vector<Axis> axes(contents.next_int());
  std::vector<int> distributions(axes.size());
  std::vector<int> arguments(axes.size());
  for (Axis& axis : axes) axis.size = contents.next_count();
  for (int& distribution : distributions) distribution = contents.next_int();
  for (int& argument : arguments) argument = contents.next_int();
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const auto processes = narrow<std::size_t>(contents.next_int());
    grid /= processes;  // The process grid is row-major in either order.
    Axis& axis = axes[index];
    axis.block = block_length(distributions[index], arguments[index], axis.size, processes);
    axis.start = axis.block.times(rank / grid % processes);
    axis.period = axis.block.times(processes);
  }
  return select(item, axes, contents.next_int());
}

Layout import_type_map(MPI_Datatype type, int depth) {
  TypeContents contents{type};
  std::vector<Layout> items;
  for (MPI_Datatype member : contents.types()) items.push_back(import_at(member, depth + 1));
  switch (contents.combiner()) {
    case MPI_COMBINER_NAMED: return opaque(type);
    case MPI_COMBINER_F90_INTEGER: return fortran_kind(type, Family::signed_integer, contents);
    case MPI_COMBINER_F90_REAL: return fortran_kind(type, Family::floating, contents);
    case MPI_COMBINER_F90_COMPLEX: return fortran_kind(type, Family::complex, contents);
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return items[0];
    case MPI_COMBINER_CONTIGUOUS: return items[0].repeated(contents.next_count());
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: return vector(contents, items[0]);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK: return indexed(contents, items[0]);
    case MPI_COMBINER_STRUCT: return structure(contents, items);
    case MPI_COMBINER_SUBARRAY: return subarray(contents, items[0]);
    case MPI_COMBINER_DARRAY: return distributed_array(contents, items[0]);
    default:
      fail(ErrorCode::invalid_type, "the datatype's combiner {} is unknown", contents.combiner());
  }
}

Layout import_at(MPI_Datatype type, int depth) {
  if (const Layout* layout = predefined_layout(type)) return *layout;
  if (depth > max_depth) {
    fail(ErrorCode::invalid_type, "the datatype is nested more than {} levels deep", max_depth);
  }
  // Alignment padding and sticky bounds differ between MPIs, so the bounds are MPI's own.
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(PMPI_Type_get_extent_x(type, &lower_bound, &extent));
  return import_type_map(type, depth).resized(Offset{lower_bound}, Offset{extent});
}

}  // namespace

Layout import_layout(MPI_Datatype type) { return import_at(type, 0); }

}  // namespace allfold::mpi
