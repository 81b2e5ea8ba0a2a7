#include "uncompiled.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;

/// torch.compile takes over the evaluation of frames (PEP 523), but only while it is at work.
bool is_under_compiler() {
  return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) !=
             _PyEval_EvalFrameDefault &&
         PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo") != nullptr;
}

nb::handle disabled_call() {
  // Not a guarded static: importing may release the GIL, and a guard would then deadlock.
  static nb::handle call;
  if (!call.is_valid()) {
    const nb::object disable = nb::module_::import_("torch.compiler").attr("disable");
    call = disable(nb::module_::import_("operator").attr("call")).release();
  }
  return call;
}

}  // namespace

nb::object call_uncompiled(nb::handle function, const nb::tuple& arguments) {
  if (is_under_compiler()) return disabled_call()(function, *arguments);
  PyObject* result = PyObject_CallObject(function.ptr(), arguments.ptr());
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

}  // namespace allfold::python
