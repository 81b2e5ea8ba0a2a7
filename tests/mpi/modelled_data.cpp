#include "modelled_data.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "mpi/predefined_types.hpp"

namespace allfold::testing {
namespace {

constexpr std::array integers{element_of<std::uint8_t>, element_of<std::uint16_t>,
                              element_of<std::int32_t>, element_of<std::uint64_t>};
constexpr std::array numbers{element_of<std::uint8_t>, element_of<std::int32_t>,
                             element_of<std::uint64_t>, element_of<float>, element_of<double>};
constexpr std::array pairs{element_of<Loc<short, int>>, element_of<Loc<double, int>>,
                           element_of<Loc<int, int>>, element_of<Loc<float, int>>};

/// The reduction whose user op MPI may call. Its function gets no other context.
thread_local const ModelledReduction* current_reduction = nullptr;

std::uint64_t mix(std::uint64_t seed, int rank, std::size_t position) {
  std::uint64_t bits =
      (seed + position * 1031 + static_cast<std::uint64_t>(rank)) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9U;
  return bits ^ bits >> 29;
}

/// Integers keep their low bytes. A floating-point number is small, so it is exact.
void append_scalar(Packed& packed, Scalar scalar, std::int64_t value) {
  const auto single = static_cast<float>(value);
  const auto wide = static_cast<double>(value);
  const void* source = &value;
  if (scalar == Scalar::float32) source = &single;
  if (scalar == Scalar::float64) source = &wide;
  const auto* bytes = static_cast<const std::byte*>(source);
  packed.insert(packed.end(), bytes, bytes + traits_of(scalar).size);
}

ModelledLayout without_holes(const ModelledLayout& model) {
  ModelledLayout dense;
  Offset next;
  for (const TypeMapEntry& entry : model.entries) {
    dense.entries.push_back({next.value(), entry.element});
    next += extent_of(entry.element);
  }
  dense.layout = Layout{}.resized(Offset{}, next);
  return dense;
}

}  // namespace

ModelledType::ModelledType(Random& shared, Random& own, std::span<const Element> elements) {
  if (draw(shared, 0, 2) != 0)
    elements = elements.subspan(draw<std::size_t>(shared, 0, elements.size() - 1), 1);
  is_derived_ = draw(shared, 0, 1) == 0;
  ModelledLayout model = random_layout(shared, elements, is_derived_ ? 2 : 0);
  if (is_derived_ && draw(own, 0, 3) == 0) model = without_holes(model);
  entries_ = model.entries;
  offsets_ = model.byte_offsets(1);
  extent_ = model.layout.extent().value();
  handle_ = mpi::predefined_type(entries_[0].element);
  if (!is_derived_) return;

  std::vector<MPI_Aint> places;
  std::vector<MPI_Datatype> types;
  for (const auto& [offset, element] : entries_) {
    places.push_back(offset);
    types.push_back(mpi::predefined_type(element));
  }
  const std::vector<int> ones(types.size(), 1);
  MPI_Datatype members = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(narrow<int>(types.size()), ones.data(), places.data(), types.data(),
                         &members);
  MPI_Type_create_resized(members, model.layout.lower_bound().value(), extent_, &handle_);
  MPI_Type_commit(&handle_);
  MPI_Type_free(&members);
}

ModelledType::ModelledType(Element element)
    : entries_{{0, element}},
      offsets_{ModelledLayout{Layout::of(element), entries_}.byte_offsets(1)},
      extent_{extent_of(element).value()},
      handle_{mpi::predefined_type(element)},
      is_derived_{false} {}

ModelledType::~ModelledType() {
  if (is_derived_) MPI_Type_free(&handle_);
}

ModelledBuffer::ModelledBuffer(const ModelledType& type, std::size_t count, std::byte guard)
    : type_{type} {
  const auto [lowest, highest] = std::ranges::minmax(type.offsets());
  const std::int64_t last =
      type.extent() * static_cast<std::int64_t>(std::max<std::size_t>(count, 1) - 1);
  constexpr std::int64_t margin = 32;
  const std::int64_t begin = lowest + std::min<std::int64_t>(last, 0) - margin;
  memory_.emplace(highest + 1 + std::max<std::int64_t>(last, 0) - begin);
  std::memset(memory_->bytes().data(), static_cast<int>(guard), memory_->bytes().size());
  base_ = displace(memory_->bytes().data(), Offset{-begin});
}

void ModelledBuffer::put(std::span<const std::byte> packed, std::size_t first) const {
  const std::byte* next = packed.data();
  for (std::size_t item = first; item < first + packed.size() / type_.size(); ++item) {
    std::byte* at = base_ + static_cast<std::int64_t>(item) * type_.extent();
    for (const std::int64_t offset : type_.offsets()) at[offset] = *next++;
  }
}

Packed ModelledBuffer::get(std::size_t first, std::size_t count) const {
  Packed packed;
  for (std::size_t item = first; item < first + count; ++item) {
    const std::byte* at = base_ + static_cast<std::int64_t>(item) * type_.extent();
    for (const std::int64_t offset : type_.offsets()) packed.push_back(at[offset]);
  }
  return packed;
}

bool ModelledBuffer::operator==(const ModelledBuffer& other) const {
  return std::ranges::equal(memory_->bytes(), other.memory_->bytes());
}

ModelledReduction::ModelledReduction(Random& shared, Random& own)
    : kind_{static_cast<Kind>(draw(shared, 0, 5))}, seed_{shared()} {
  std::span<const Element> elements = numbers;
  if (kind_ == Kind::bit_xor) elements = integers;
  if (kind_ == Kind::minloc || (kind_ >= Kind::user_sum && draw(shared, 0, 3) == 0))
    elements = pairs;
  type_.emplace(shared, own, elements);
  current_reduction = this;
  if (kind_ < Kind::user_sum) {
    op_ = std::array{MPI_SUM, MPI_MAX, MPI_BXOR, MPI_MINLOC}[static_cast<std::size_t>(kind_)];
  } else {
    MPI_Op_create(apply, kind_ == Kind::user_sum ? 1 : 0, &op_);
  }
}

ModelledReduction::~ModelledReduction() {
  if (kind_ >= Kind::user_sum) MPI_Op_free(&op_);
}

Packed ModelledReduction::fold(int first, int last, std::size_t start, std::size_t count) const {
  Packed packed;
  packed.reserve(count * type_->size());
  if (kind_ >= Kind::user_sum) {
    for (std::size_t at = start * type_->size(); at < (start + count) * type_->size(); ++at) {
      auto result = static_cast<std::byte>(mix(seed_, first, at) | 0x10);
      for (int rank = first + 1; rank <= last; ++rank) {
        result = combine_bytes(result, static_cast<std::byte>(mix(seed_, rank, at) | 0x10));
      }
      packed.push_back(result);
    }
    return packed;
  }
  const auto entries = type_->entries();
  for (std::size_t at = start * entries.size(); at < (start + count) * entries.size(); ++at) {
    append_element(packed, entries[at % entries.size()].element, first, last, at);
  }
  return packed;
}

void ModelledReduction::append_element(Packed& packed, Element element, int first, int last,
                                       std::size_t position) const {
  // Unsigned values use their whole range, where the underlying MPIs go wrong.
  const bool is_unsigned = traits_of(element.value).family == Family::unsigned_integer;
  const auto value_of = [&](int rank) {
    const std::uint64_t bits = mix(seed_, rank, position);
    return is_unsigned ? bits >> (64 - 8 * traits_of(element.value).size) : bits % 7;
  };
  std::uint64_t value = value_of(first);
  int winner = first;
  for (int rank = first + 1; rank <= last; ++rank) {
    const std::uint64_t next = value_of(rank);
    if (kind_ == Kind::sum) value += next;
    if (kind_ == Kind::max) value = std::max(value, next);
    if (kind_ == Kind::bit_xor) value ^= next;
    if (kind_ == Kind::minloc && next <= value) std::tie(value, winner) = std::pair{next, rank};
  }
  append_scalar(packed, element.value, static_cast<std::int64_t>(value));
  if (element.is_pair()) append_scalar(packed, element.index, 1000 - winner);
}

/// A byte is the map x -> a x + b modulo 16. Composing such maps is associative only.
std::byte ModelledReduction::combine_bytes(std::byte left, std::byte right) const {
  const auto outer = static_cast<unsigned>(left);
  const auto inner = static_cast<unsigned>(right);
  if (kind_ == Kind::user_sum) return static_cast<std::byte>(outer + inner);
  return static_cast<std::byte>((outer >> 4) * (inner >> 4) << 4 |
                                ((outer >> 4) * inner + outer) % 16);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
void ModelledReduction::apply(void* in, void* inout, int* count, MPI_Datatype* type) {
  const ModelledReduction& self = *current_reduction;
  EXPECT_EQ(*type, self.type().handle());
  for (int item = 0; item < *count; ++item) {
    const auto* left = static_cast<const std::byte*>(in) + item * self.type().extent();
    auto* right = static_cast<std::byte*>(inout) + item * self.type().extent();
    for (const std::int64_t at : self.type().offsets())
      right[at] = self.combine_bytes(left[at], right[at]);
  }
}

}  // namespace allfold::testing
