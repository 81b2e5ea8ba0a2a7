// The instructions that work on each lane by itself, as NVIDIA's PTX ISA defines them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "allfold/float16.hpp"
#include "program.hpp"

namespace allfold::ptx {
namespace {

using Stem = std::string_view;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

template <class T>
concept Half = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

template <class T>
T from_register(U64 bits) {
  if constexpr (std::same_as<T, bool>)
    return (bits & 1) != 0;
  else if constexpr (std::same_as<T, float>)
    return std::bit_cast<T>(static_cast<U32>(bits));
  else if constexpr (std::same_as<T, double>)
    return std::bit_cast<T>(bits);
  else if constexpr (Half<T>)
    return {static_cast<std::uint16_t>(bits)};
  else
    return static_cast<T>(bits);
}

/// Below 64 bits, a GPU's arithmetic has a single NaN.
template <class T>
U64 to_register(T value) {
  if constexpr (std::same_as<T, float>)
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<U32>(value);
  else if constexpr (std::same_as<T, double>)
    return std::bit_cast<U64>(value);
  else if constexpr (Half<T>)
    return std::isnan(static_cast<float>(value)) ? 0x7fff : value.bits;
  else
    return static_cast<U64>(value);  // NOLINT(bugprone-signed-char-misuse)
}

template <class Function, class Result, class... Operands>
Compute on_lanes(Result (Function::* /*signature*/)(Operands...) const) {
  return [](Row& result, const Row* const* rows) {
    [&]<std::size_t... at>(std::index_sequence<at...>) {
      const std::array from{rows[at]->data()...};
      for (unsigned lane = 0; lane < warp_size; ++lane)
        result[lane] = to_register(Function{}(from_register<Operands>(from[at][lane])...));
    }(std::index_sequence_for<Operands...>{});
  };
}

/// The function's parameters give the types of the operands.
template <class Function>
Compute each(Function /*function*/) {
  return on_lanes(&Function::operator());
}

template <class T>
Compute comparison() {
  return each([](T a, T b, U32 outcomes) {
    return (outcomes & (a < b ? less : a == b ? equal : a > b ? greater : unordered)) != 0;
  });
}

constexpr U64 low_mask(U64 count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }

/// Those whose low bits do not depend on the width or the sign.
Compute of_any_integer(Stem stem) {
  if (stem == "add") return each([](U64 a, U64 b) { return a + b; });
  if (stem == "sub") return each([](U64 a, U64 b) { return a - b; });
  if (stem == "mul.lo") return each([](U64 a, U64 b) { return a * b; });
  if (stem == "mad.lo") return each([](U64 a, U64 b, U64 c) { return a * b + c; });
  if (stem == "neg") return each([](U64 a) { return -a; });
  if (stem == "and") return each([](U64 a, U64 b) { return a & b; });
  if (stem == "or") return each([](U64 a, U64 b) { return a | b; });
  if (stem == "xor") return each([](U64 a, U64 b) { return a ^ b; });
  if (stem == "not") return each([](U64 a) { return ~a; });
  if (stem == "shl") return each([](U64 a, U32 by) { return by >= 64 ? 0 : a << by; });
  if (stem == "shf.r.wrap")
    return each([](U32 low, U32 high, U32 by) { return (U64{high} << 32 | low) >> by % 32; });
  if (stem == "shf.l.wrap")
    return each([](U32 low, U32 high, U32 by) { return (U64{high} << 32 | low) << by % 32 >> 32; });
  if (stem == "bfi") {
    return each([](U64 field, U64 into, std::uint8_t start, std::uint8_t length) {
      const U64 mask = start >= 64 ? 0 : low_mask(length) << start;
      return (into & ~mask) | (field << start % 64 & mask);
    });
  }
  if (stem != "prmt") return nullptr;
  return each([](U32 low, U32 high, U32 choices) {
    U32 result = 0;
    for (int at = 0; at < 4; ++at, choices >>= 4) {
      const U32 byte = (U64{high} << 32 | low) >> 8 * (choices & 7) & 255;
      result |= ((choices & 8) == 0 ? byte : byte / 128 * 255) << 8 * at;
    }
    return result;
  });
}

template <std::integral T>
Compute of_type(Stem stem) {
  using Unsigned = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  static constexpr unsigned bits = 8 * sizeof(T);
  if (stem == "setp") return comparison<T>();
  if (stem == "min") return each([](T a, T b) { return std::min(a, b); });
  if (stem == "max") return each([](T a, T b) { return std::max(a, b); });
  if (stem == "abs") return each([](T a) { return a > 0 ? Wide{a} : -Wide{a}; });
  if (stem == "mul.wide") return each([](T a, T b) { return to_register(a) * to_register(b); });
  if (stem == "mad.wide")
    return each([](T a, T b, U64 c) { return to_register(a) * to_register(b) + c; });
  if (stem == "mul.hi") return each([](T a, T b) { return Wide{a} * b >> bits; });
  if (stem == "div") return each([](T a, T b) { return b == 0 ? ~Wide{} : Wide{a} / b; });
  if (stem == "rem") return each([](T a, T b) { return b == 0 ? ~Wide{} : Wide{a} % b; });
  if (stem == "shr") return each([](T a, U32 by) { return Wide{a} >> std::min(by, bits); });
  if (stem == "popc") return each([](Unsigned a) { return std::popcount(a); });
  if (stem == "clz") return each([](Unsigned a) { return std::countl_zero(a); });
  if (stem == "bfind.shiftamt" && std::is_unsigned_v<T>)
    return each([](Unsigned a) { return a == 0 ? -1 : std::countl_zero(a); });
  if (stem == "brev") {
    return each([](Unsigned a) {
      U64 result = 0;
      for (unsigned bit = 0; bit < bits; ++bit) result = result << 1 | (a >> bit & 1);
      return result;
    });
  }
  if (stem != "bfe") return of_any_integer(stem);
  return each([](T a, std::uint8_t start, std::uint8_t length) {
    const unsigned dropped = 128 - std::min<unsigned>(length, bits);
    return length == 0 ? 0 : Wide{a} >> std::min<unsigned>(start, bits) << dropped >> dropped;
  });
}

template <std::floating_point T>
Compute of_type(Stem stem) {
  static constexpr U64 sign = U64{1} << (8 * sizeof(T) - 1);
  if (stem.ends_with(".rn")) stem.remove_suffix(3);
  if (stem == "setp") return comparison<T>();
  if (stem == "add") return each([](T a, T b) { return a + b; });
  if (stem == "sub") return each([](T a, T b) { return a - b; });
  if (stem == "mul") return each([](T a, T b) { return a * b; });
  if (stem == "div") return each([](T a, T b) { return a / b; });
  if (stem == "rcp") return each([](T a) { return 1 / a; });
  if (stem == "sqrt") return each([](T a) { return std::sqrt(a); });
  if (stem == "fma") return each([](T a, T b, T c) { return std::fma(a, b, c); });
  if (stem == "min") return each([](T a, T b) { return std::fmin(a, b); });
  if (stem == "max") return each([](T a, T b) { return std::fmax(a, b); });
  if (stem == "abs") return each([](U64 a) { return a & ~sign; });
  if (stem == "neg") return each([](U64 a) { return a ^ sign; });
  return nullptr;
}

/// Bytes and 16-bit floats have no arithmetic.
template <class Visit>
Compute with_type(Type type, Visit visit) {
  const auto integer = [&]<class T>(T zero) {
    return type.kind == 's' ? visit(zero) : visit(std::make_unsigned_t<T>{});
  };
  if (type.kind == 'h') return visit(BFloat16{});
  if (type.kind == 'f')
    return type.bits == 16 ? visit(Float16{}) : type.bits == 32 ? visit(0.0F) : visit(0.0);
  if (type.bits <= 16) return type.bits == 16 ? integer(std::int16_t{}) : integer(std::int8_t{});
  return type.bits == 32 ? integer(std::int32_t{}) : integer(std::int64_t{});
}

template <class To, class From>
Compute conversion(Stem stem) {
  const bool rounds = stem == "cvt.rn";
  if (!rounds && stem != "cvt") return nullptr;
  if constexpr (Half<To> && std::same_as<From, float>) {
    return each([](float a) { return To::from_float(a); });
  } else if constexpr (Half<From> && std::same_as<To, float>) {
    return each([](From a) { return static_cast<float>(a); });
  } else if constexpr (Half<From> || Half<To> || (std::integral<To> && !std::integral<From>)) {
    return nullptr;
  } else {
    return each([](From a) { return static_cast<To>(a); });
  }
}

}  // namespace

Compute compute_for(std::string_view stem, const std::vector<Type>& types) {
  if (stem == "mov") return each([](U64 a) { return a; });
  if (stem == "selp") return each([](U64 a, U64 b, bool takes_a) { return takes_a ? a : b; });
  if (types.size() == 2) {
    return with_type(types[0], [&]<class To>(To /*zero*/) {
      return with_type(types[1],
                       [&]<class From>(From /*zero*/) { return conversion<To, From>(stem); });
    });
  }
  if (types.size() != 1) return nullptr;
  if (types[0].kind == 'p') return of_any_integer(stem);
  return with_type(types[0], [&]<class T>(T /*zero*/) -> Compute {
    if constexpr (Half<T> || sizeof(T) == 1)
      return nullptr;
    else
      return of_type<T>(stem);
  });
}

}  // namespace allfold::ptx
