#include <nanobind/nanobind.h>

#include <exception>

#include "abi/abis.hpp"
#include "allfold/error.hpp"
#include "core/error.hpp"
#include "uncompiled.hpp"

void bind_graph(nanobind::module_& module);

namespace allfold::python {
void bind_compress(nanobind::module_& module);
void bind_storage(nanobind::module_& module);
void bind_torch_memory(nanobind::module_& module);
}  // namespace allfold::python

namespace {

PyObject* exception_for(allfold::ErrorCode code) {
  using enum allfold::ErrorCode;
  switch (code) {
    case invalid_type: return PyExc_TypeError;
    case overflow: return PyExc_OverflowError;
    case out_of_memory: return PyExc_MemoryError;
    case timeout: return PyExc_TimeoutError;
    case mpi:
    case network:
    case device:
    case mismatch: return PyExc_RuntimeError;
    default:  // That includes `io`, which here means a damaged buffer.
      return PyExc_ValueError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const allfold::Error& error) {
    PyErr_SetString(exception_for(error.code()), error.what());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  // Plans that a cache still holds at exit are no fault, and nothing to tell a user of.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(translate);
  module.def("mpi_extension", [](const char* user, const char* folder) {
    const auto part = open_part(allfold::mpi_abi::Object::named(user), folder, "_python");
    if (part.handle == nullptr) allfold::fail(allfold::ErrorCode::mpi, "{}", part.text.data());
    return nanobind::str{part.text.data()};
  });
  module.attr("version") = ALLFOLD_VERSION;
  module.def("uncompiled", [](nanobind::handle function, const nanobind::args& arguments) {
    return allfold::python::call_uncompiled(function, arguments);
  });
  allfold::python::bind_compress(module);
  allfold::python::bind_storage(module);
  allfold::python::bind_torch_memory(module);
  bind_graph(module);
}
