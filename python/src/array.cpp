#include "array.hpp"

#include <string_view>

#include "core/element.hpp"
#include "core/error.hpp"
#include "memory/device/reach.hpp"
#include "uncompiled.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;

Scalar scalar_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  using enum Scalar;
  const auto of_its_size = [&](std::initializer_list<Scalar> scalars) {
    for (const Scalar scalar : scalars) {
      if (dtype.lanes == 1 && traits_of(scalar).size * 8 == dtype.bits) return scalar;
    }
    return none;
  };
  switch (static_cast<Code>(dtype.code)) {
    case Code::Int: return of_its_size({int8, int16, int32, int64});
    case Code::UInt: return of_its_size({uint8, uint16, uint32, uint64});
    case Code::Float: return of_its_size({float16, float32, float64});
    case Code::Bfloat: return of_its_size({bfloat16});
    case Code::Complex: return of_its_size({complex64, complex128});
    case Code::Bool: return of_its_size({boolean});
    default: return none;
  }
}

/// Its subclasses may mean more than their items say, as a masked array does.
bool is_plain_numpy(nb::handle object) {
  return std::string_view{Py_TYPE(object.ptr())->tp_name} == "numpy.ndarray";
}

nb::object adapt(nb::handle object, const char* name, Access access) {
  // Not a guarded static: importing may release the GIL, and a guard would then deadlock.
  static nb::handle function;
  if (!function.is_valid()) {
    function = nb::object{nb::module_::import_("allfold._arrays").attr("adapt")}.release();
  }
  return call_uncompiled(function, nb::make_tuple(object, name, access == Access::write));
}

}  // namespace

Array::Array(nb::handle object, const char* name, Access access) {
  bool is_bfloat16 = false;
  if (!is_plain_numpy(object) || !take(object, access)) {
    const nb::object adapted = adapt(object, name, access);
    if (!take(adapted[0], access)) {
      fail(ErrorCode::invalid_buffer, "{} must be a contiguous{} array", name,
           access == Access::write ? ", writable" : "");
    }
    is_bfloat16 = nb::cast<bool>(adapted[1]);
    if (!adapted[2].is_none()) commit_ = adapted[2];
  }
  type_ = is_bfloat16 ? Scalar::bfloat16 : scalar_of(items_.dtype());
  if (type_ == Scalar::none) {
    fail(ErrorCode::invalid_type, "{} has a type of {} bits that Allfold does not know", name,
         items_.dtype().bits * items_.dtype().lanes);
  }
  require_reachable(name);
}

bool Array::take(nb::handle object, Access access) {
  const auto take_as = [&](auto array) {
    if (!nb::try_cast(object, array, false) || !array.is_valid()) return false;
    items_ = nb::ndarray<>{array};
    return true;
  };
  return access == Access::write ? take_as(nb::ndarray<nb::c_contig>{})
                                 : take_as(nb::ndarray<nb::c_contig, nb::ro>{});
}

void Array::require_reachable(const char* name) const {
  switch (items_.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::cuda_managed::value: return;
    case nb::device::cuda::value:
      if (count() == 0 || memory::gpu_holding({bytes()}) >= 0) return;
      fail(ErrorCode::device,
           "{} is on a GPU, but Allfold was built without CUDA, or ALLFOLD_CUDA is 0", name);
    default:
      fail(ErrorCode::invalid_buffer, "{} is on DLPack device type {}, neither a CPU nor CUDA",
           name, items_.device_type());
  }
}

std::vector<std::size_t> Array::shape() const {
  return {items_.shape_ptr(), items_.shape_ptr() + items_.ndim()};
}

std::span<const std::byte> Array::bytes() const {
  return {static_cast<const std::byte*>(data()), Bytes{item_size()}.times(count()).value()};
}

void Array::commit() const {
  if (commit_.is_valid()) call_uncompiled(commit_, nb::tuple{});
}

}  // namespace allfold::python
