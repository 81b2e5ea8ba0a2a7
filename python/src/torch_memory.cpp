// PyTorch's cache may hold all of a GPU's memory, so scratch memory and plans come from it too.
#include <nanobind/nanobind.h>

#include "memory/device/stream_memory.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;

// They are kept for the life of the process.
nb::handle torch_allocate;
nb::handle torch_release;

std::byte* allocate(memory::Stream stream, std::size_t size) {
  const nb::gil_scoped_acquire gil;
  const nb::object address =
      torch_allocate(size, stream.ordinal, reinterpret_cast<std::uintptr_t>(stream.handle));
  return std::bit_cast<std::byte*>(nb::cast<std::uintptr_t>(address));
}

void release(memory::Stream /*stream*/, std::byte* memory) noexcept {
  if (Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire gil;
  const nb::error_scope pending;
  try {
    torch_release(reinterpret_cast<std::uintptr_t>(memory));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("freeing Allfold's GPU memory");
  }
}

constexpr memory::StreamAllocator torch_allocator{allocate, release};

}  // namespace

void bind_torch_memory(nb::module_& module) {
  module.def("allocate_with", [](nb::callable allocating, nb::callable releasing) {
    torch_allocate = allocating.release();
    torch_release = releasing.release();
    memory::allocate_from(torch_allocator);
  });
}

}  // namespace allfold::python
