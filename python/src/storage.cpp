// What Python needs of the file formats: the HDF5 filter, and a reader for the bytes of a .afz
// file.

#include <nanobind/stl/vector.h>
#include <sys/mman.h>

#include <cstdint>

#include "array.hpp"
#include "core/threads.hpp"
#include "io/afz_reader.hpp"
#include "io/hdf5/filter.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;

io::File file_holding(std::span<const std::byte> bytes) {
  io::File file{memfd_create("allfold", MFD_CLOEXEC)};
  if (!file.is_open()) io::fail_to("make a file in memory");
  file.write(Bytes{0}, bytes);
  return file;
}

nb::object read_afz(const Array& data, int threads) {
  check_threads(threads);
  io::AfzReader reader{"decompress", file_holding(data.bytes()), threads};
  const io::ArrayInfo& info = reader.info();
  const bool is_fortran = info.order == io::Order::fortran;
  nb::object result = nb::module_::import_("numpy").attr("empty")(
      info.shape, std::string{traits_of(info.type).name}.c_str(), is_fortran ? "F" : "C");
  const nb::object flat = result.attr("ravel")("K");
  const Array out{flat, "out", Access::write};
  {
    const nb::gil_scoped_release unlocked;
    reader.read({io::Shape(info.shape.size()), info.shape},
                {static_cast<std::byte*>(out.data()), out.bytes().size()});
  }
  return result;
}

}  // namespace

void bind_storage(nb::module_& module) {
  module.attr("afz_magic") = nb::bytes{io::afz_magic.data(), io::afz_magic.size()};
  module.def("read_afz", read_afz);
  module.attr("hdf5_filter_id") = io::hdf5::filter_id;
  module.attr("hdf5_filter_class") = reinterpret_cast<std::uintptr_t>(io::hdf5::filter_class());
  module.def("hdf5_filter_parameters", io::hdf5::filter_parameters);
}

}  // namespace allfold::python
