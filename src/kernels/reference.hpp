#pragma once

#include "kernels/kernel_set.hpp"
#include "kernels/storage.hpp"

namespace allfold::kernels {

template <BuiltinOp op, class T>
void reference_kernel(const std::byte* left, const std::byte* right, std::byte* out,
                      std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    store(scalar::apply<op>(load<T>(left + at), load<T>(right + at)), out + at);
  }
}

/// Sets a plain loop for every op but replace and no_op, and every element that it supports.
void add_reference_kernels(KernelSet& kernels);

}  // namespace allfold::kernels
