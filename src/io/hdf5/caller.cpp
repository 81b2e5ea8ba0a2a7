#include "io/hdf5/caller.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace allfold::io::hdf5 {
namespace {

// HDF5's own numbers, which are a part of its ABI.
constexpr Id default_list = 0;        // H5P_DEFAULT
constexpr Id default_stack = 0;       // H5E_DEFAULT
constexpr int float_class = 1;        // H5T_FLOAT
constexpr int big_endian_order = 1;   // H5T_ORDER_BE, after H5T_ORDER_LE
constexpr int user_defined_fill = 2;  // H5D_FILL_VALUE_USER_DEFINED
constexpr int most_axes = 32;         // H5S_MAX_RANK

struct FloatLayout {
  Scalar scalar;
  std::size_t exponent_bits;
  std::size_t mantissa_bits;
};

constexpr std::array<FloatLayout, 4> float_layouts{{{Scalar::float16, 5, 10},
                                                    {Scalar::bfloat16, 8, 7},
                                                    {Scalar::float32, 8, 23},
                                                    {Scalar::float64, 11, 52}}};

void* library_at(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

}  // namespace

Caller::Caller(const void* return_address) noexcept
    : library_{library_at(return_address), dlclose} {}

template <class Result, class... Arguments>
Result Caller::call(const char* name, Arguments... arguments) const {
  void* function = dlsym(library_.get(), name);
  if (function == nullptr) fail(ErrorCode::io, "this program's HDF5 does not export {}", name);
  const Result result = reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  if constexpr (std::is_signed_v<Result>) {
    if (result < 0) fail(ErrorCode::io, "{} failed", name);
  }
  return result;
}

/// A program that names one of these has the live copy, and the library's own is never set.
Id Caller::constant(const char* name) const noexcept {
  for (void* scope : {library_.get(), static_cast<void*>(RTLD_DEFAULT)}) {
    const auto* id = static_cast<const Id*>(dlsym(scope, name));
    if (id != nullptr && *id > 0) return *id;
  }
  return -1;
}

Caller::Filter Caller::first_filter(Id creation) const {
  Filter filter{.parameters = std::vector<unsigned>(most_parameters)};
  std::size_t count = most_parameters;
  filter.id = call("H5Pget_filter2", creation, 0U, &filter.flags, &count, filter.parameters.data(),
                   std::size_t{0}, static_cast<char*>(nullptr), static_cast<unsigned*>(nullptr));
  filter.parameters.resize(std::min(count, most_parameters));
  return filter;
}

void Caller::modify_filter(Id creation, const Filter& filter) const {
  call("H5Pmodify_filter", creation, static_cast<int>(filter.id), filter.flags,
       filter.parameters.size(), filter.parameters.data());
}

Scalar Caller::scalar_of(Id type) const {
  if (call("H5Tget_class", type) == float_class && call("H5Tget_order", type) <= big_endian_order) {
    std::array<std::size_t, 5> fields{};
    auto& [sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits] = fields;
    call("H5Tget_fields", type, &sign_at, &exponent_at, &exponent_bits, &mantissa_at,
         &mantissa_bits);
    for (const auto& [scalar, exponent, mantissa] : float_layouts) {
      if (fields ==
              std::array<std::size_t, 5>{exponent + mantissa, mantissa, exponent, 0, mantissa} &&
          call<std::size_t>("H5Tget_size", type) * 8 == sign_at + 1 &&
          call<std::size_t>("H5Tget_ebias", type) == (std::size_t{1} << (exponent - 1)) - 1) {
        return scalar;
      }
    }
  }
  fail(ErrorCode::invalid_type, "the type must be float16, bfloat16, float32 or float64");
}

std::optional<double> Caller::fill_of(Id creation, Id type) const {
  int status = 0;
  call("H5Pfill_value_defined", creation, &status);
  if (status != user_defined_fill) return std::nullopt;
  // By way of the dataset's type, so that it is rounded as the stored values are.
  double fill = 0;
  call("H5Pget_fill_value", creation, type, static_cast<void*>(&fill));
  call("H5Tconvert", type, constant("H5T_NATIVE_DOUBLE_g"), std::size_t{1},
       static_cast<void*>(&fill), static_cast<void*>(nullptr), default_list);
  return fill;
}

ChunkFormat Caller::chunk_format(Id creation, Id type) const {
  std::array<std::uint64_t, most_axes> lengths{};
  const int axes = call("H5Pget_chunk", creation, most_axes, lengths.data());
  return {.type = scalar_of(type),
          .big_endian = call("H5Tget_order", type) == big_endian_order,
          .fill = fill_of(creation, type),
          .shape = {lengths.begin(), lengths.begin() + std::min(axes, most_axes)}};
}

void Caller::report(const char* message) const noexcept {
  using Push = int (*)(Id, const char*, const char*, unsigned, Id, Id, Id, const char*, ...);
  if (const auto push = reinterpret_cast<Push>(dlsym(library_.get(), "H5Epush2"))) {
    push(default_stack, "allfold", "filter", 0, constant("H5E_ERR_CLS_g"), constant("H5E_PLINE_g"),
         constant("H5E_CALLBACK_g"), "Allfold's filter: %s", message);
  }
}

}  // namespace allfold::io::hdf5
