#pragma once

#include <nanobind/nanobind.h>

namespace allfold::python {

/// Calls a Python function with torch.compile switched off. That compiles every Python frame that
/// starts under a compiled function, even one that an extension starts, and its compiled form
/// would work on other tensors than the caller's.
nanobind::object call_uncompiled(nanobind::handle function, const nanobind::tuple& arguments);

}  // namespace allfold::python
