#include "io/dtype.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace allfold::io {
namespace {

struct NumpyType {
  Scalar type;
  char kind;
  std::string_view name;
};

constexpr auto numpy_types = std::to_array<NumpyType>({
    {Scalar::boolean, 'b', "bool"},
    {Scalar::int8, 'i', "int8"},
    {Scalar::int16, 'i', "int16"},
    {Scalar::int32, 'i', "int32"},
    {Scalar::int64, 'i', "int64"},
    {Scalar::uint8, 'u', "uint8"},
    {Scalar::uint16, 'u', "uint16"},
    {Scalar::uint32, 'u', "uint32"},
    {Scalar::uint64, 'u', "uint64"},
    {Scalar::float16, 'f', "float16"},
    {Scalar::float32, 'f', "float32"},
    {Scalar::float64, 'f', "float64"},
    {Scalar::float64, 'f', "double"},
    {Scalar::long_double, 'f', "longdouble"},
    {Scalar::complex64, 'c', "complex64"},
    {Scalar::complex128, 'c', "complex128"},
    {Scalar::complex_long_double, 'c', "clongdouble"},
});

std::string code_of(const NumpyType& row) {
  return fmt::format("{}{}", row.kind, cell_size(row.type).value());
}

std::string_view other_kind(std::string_view code) {
  if (code.starts_with('O')) return "Python objects";
  if (code.size() < 2 || code[1] < '0' || code[1] > '9') return {};
  switch (code.front()) {
    case 'S':
    case 'U': return "strings";
    case 'V': return "opaque bytes";
    case 'M': return "dates";
    case 'm': return "time spans";
    default: return {};
  }
}

template <class Word>
void swap_words(std::span<std::byte> bytes, auto swap) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word{};
    std::memcpy(&word, &bytes[at], sizeof word);
    word = swap(word);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

void swap_bytes(std::size_t width, std::span<std::byte> bytes) {
  if (width == 2) {
    swap_words<std::uint16_t>(bytes, [](auto word) { return __builtin_bswap16(word); });
  } else if (width == 4) {
    swap_words<std::uint32_t>(bytes, [](auto word) { return __builtin_bswap32(word); });
  } else if (width == 8) {
    swap_words<std::uint64_t>(bytes, [](auto word) { return __builtin_bswap64(word); });
  } else if (width > 1) {
    for (std::size_t at = 0; at < bytes.size(); at += width) {
      std::ranges::reverse(bytes.subspan(at, width));
    }
  }
}

}  // namespace

Dtype parse_dtype(std::string_view text) {
  std::endian byte_order = std::endian::native;
  if (text.starts_with('<')) byte_order = std::endian::little;
  if (text.starts_with('>')) byte_order = std::endian::big;
  const std::string_view code = text.substr(text.find_first_of("<>=|") == 0 ? 1 : 0);
  for (const NumpyType& row : numpy_types) {
    if (code == row.name || code == code_of(row)) return {row.type, byte_order};
  }
  if (const std::string_view kind = other_kind(code); !kind.empty()) {
    fail(ErrorCode::io, "dtype '{}' holds {}, not numbers", excerpt(text), kind);
  }
  fail(ErrorCode::io, "dtype '{}' is unknown: types are named like float32, int16 or >f8",
       excerpt(text));
}

std::string dtype_code(Scalar type) {
  const auto* row = std::ranges::find(numpy_types, type, &NumpyType::type);
  if (row == numpy_types.end()) {
    fail(ErrorCode::invalid_type, "NumPy has no type {}", traits_of(type).name);
  }
  const char native = std::endian::native == std::endian::little ? '<' : '>';
  return (cell_size(type) == Bytes{1} ? '|' : native) + code_of(*row);
}

void make_native(Dtype stored, std::span<std::byte> cells) {
  const ScalarTraits& traits = traits_of(stored.type);
  if (traits.family == Family::boolean) {
    for (std::byte& cell : cells) cell = cell == std::byte{0} ? std::byte{0} : std::byte{1};
  } else if (stored.byte_order != std::endian::native) {
    swap_bytes(traits.family == Family::complex ? traits.size / 2 : traits.size, cells);
  }
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 24;
  std::string shown{text.substr(0, longest)};
  std::ranges::replace_if(shown, [](unsigned char code) { return code < ' ' || code > '~'; }, '?');
  return text.size() > longest ? shown + "..." : shown;
}

}  // namespace allfold::io
