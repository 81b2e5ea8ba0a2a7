#include "allfold/compress.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "array.hpp"
#include "core/element.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;

/// The compressed buffer, and then `suffix`. It is made in place, as a copy would cost as much.
nb::bytes compress_to_bytes(const Array& values, const nb::bytes& suffix,
                            std::optional<double> error_bound, std::optional<double> relative_bound,
                            std::optional<double> fill, int threads, bool compact) {
  const std::size_t room = max_compressed_size(values.count(), values.type());
  nb::object result =
      nb::steal(PyBytes_FromStringAndSize(nullptr, narrow<Py_ssize_t>(room + suffix.size())));
  if (!result.is_valid()) throw nb::python_error{};
  auto* out = reinterpret_cast<std::byte*>(PyBytes_AsString(result.ptr()));
  const auto lengths = values.shape();
  const std::vector<std::size_t> shape(lengths.begin(), lengths.end());
  std::size_t size = 0;
  {
    const nb::gil_scoped_release unlocked;
    size = compress(values.data(), values.count(), values.type(), {out, room},
                    {.error_bound = error_bound,
                     .relative_bound = relative_bound,
                     .fill = fill,
                     .threads = threads,
                     .compact = compact,
                     .shape = shape});
  }
  std::memcpy(out + size, suffix.data(), suffix.size());
  PyObject* shortened = result.release().ptr();
  if (_PyBytes_Resize(&shortened, narrow<Py_ssize_t>(size + suffix.size())) != 0) {
    throw nb::python_error{};
  }
  return nb::steal<nb::bytes>(shortened);
}

void decompress_into(const Array& compressed, const Array& out, int threads) {
  {
    const nb::gil_scoped_release unlocked;
    decompress(compressed.bytes(), out.data(), out.count(), out.type(), threads);
  }
  out.commit();
}

nb::tuple describe_buffer(const Array& compressed) {
  const CompressedInfo info = inspect(compressed.bytes());
  return nb::make_tuple(std::string{traits_of(info.type).name}.c_str(), info.count, info.size,
                        info.fill);
}

/// A NumPy view of a DLPack tensor in host memory, and whether its integers stand for bfloat16,
/// which `numpy.from_dlpack` refuses.
template <class... Constraints>
nb::tuple view_as_numpy(const nb::ndarray<Constraints...>& tensor) {
  const bool is_bfloat16 =
      static_cast<nb::dlpack::dtype_code>(tensor.dtype().code) == nb::dlpack::dtype_code::Bfloat;
  const std::vector<std::size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  using Tensor = nb::ndarray<Constraints...>;
  const nb::capsule owner{new Tensor{tensor},
                          [](void* kept) noexcept { delete static_cast<Tensor*>(kept); }};
  const nb::ndarray<nb::numpy, Constraints...> view{
      tensor.data(),       shape.size(),
      shape.data(),        owner,
      tensor.stride_ptr(), is_bfloat16 ? nb::dtype<std::uint16_t>() : tensor.dtype()};
  return nb::make_tuple(view, is_bfloat16);
}

}  // namespace

void bind_compress(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def(
          "__init__",
          [](Array* self, nb::handle object, const char* name, bool writable) {
            new (self) Array{object, name, writable ? Access::write : Access::read};
          },
          nb::arg("array").none(), nb::arg("name"), nb::arg("writable") = false)
      .def_prop_ro("shape", &Array::shape);
  module.def("view_as_numpy", view_as_numpy<nb::device::cpu>, nb::arg().noconvert());
  module.def("view_as_numpy", view_as_numpy<nb::device::cpu, nb::ro>, nb::arg().noconvert());
  module.def("compress", compress_to_bytes, nb::arg("values"), nb::arg("suffix"),
             nb::arg("error_bound").none(), nb::arg("relative_bound").none(),
             nb::arg("fill").none(), nb::arg("threads"), nb::arg("compact"));
  module.def("decompress", decompress_into);
  module.def("inspect", describe_buffer);
}

}  // namespace allfold::python
