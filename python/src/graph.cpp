// The graph API on DLPack tensors. allfold.torch is its only caller.

#include "allfold/graph.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <array>
#include <optional>
#include <tuple>

#include "core/error.hpp"
#include "memory/device/device.hpp"

namespace allfold::graph {
namespace {

namespace nb = nanobind;

using Dense = nb::ndarray<nb::c_contig>;
using MaybeDense = std::optional<Dense>;
/// The number of threads, and the address of a CUDA stream.
using Launch = std::tuple<int, std::uintptr_t>;
/// The members of `Messages`.
using MessageTensors =
    std::tuple<MaybeDense, MaybeDense, Dense, Mul, std::size_t, std::array<bool, 3>>;
/// `edge_index`, `edge_type`, and whether the first row holds the columns.
using EdgeTensors = std::tuple<Dense, MaybeDense, bool>;
using GradientTensors = std::array<MaybeDense, 3>;

Scalar scalar_of(const Dense& tensor) {
  using Code = nb::dlpack::dtype_code;
  const nb::dlpack::dtype type = tensor.dtype();
  if (type == nb::dtype<float>()) return Scalar::float32;
  if (type == nb::dtype<double>()) return Scalar::float64;
  if (type == nb::dtype<std::int32_t>()) return Scalar::int32;
  if (type == nb::dtype<std::int64_t>()) return Scalar::int64;
  if (type.bits == 16 && type.lanes == 1) {
    if (type.code == static_cast<std::uint8_t>(Code::Float)) return Scalar::float16;
    if (type.code == static_cast<std::uint8_t>(Code::Bfloat)) return Scalar::bfloat16;
  }
  fail(ErrorCode::invalid_type, "rspmm: a tensor has an unsupported type");
}

/// Without this, GPU memory that the library does not recognise would be read as the host's.
void* reachable_data(const Dense& tensor) {
  const int device = tensor.device_type();
  if (device == nb::device::cpu::value || device == nb::device::cuda_host::value) {
    return tensor.data();
  }
  if (device != nb::device::cuda::value && device != nb::device::cuda_managed::value) {
    fail(ErrorCode::device, "rspmm: a tensor is on a device that is neither a CPU nor CUDA's");
  }
  if (memory::device() == nullptr) {
    fail(ErrorCode::device,
         "rspmm: a tensor is on a GPU, but Allfold was built without CUDA or ALLFOLD_CUDA is 0");
  }
  return tensor.data();
}

/// A vector becomes one column.
Matrix matrix_of(const Dense& tensor) {
  if (tensor.ndim() != 1 && tensor.ndim() != 2) {
    fail(ErrorCode::invalid_count, "rspmm: a tensor has {} dimensions", tensor.ndim());
  }
  return {reachable_data(tensor), tensor.shape(0), tensor.ndim() == 2 ? tensor.shape(1) : 1,
          scalar_of(tensor)};
}

Matrix matrix_of(const MaybeDense& tensor) { return tensor ? matrix_of(*tensor) : Matrix{}; }

Edges edges_of(const EdgeTensors& tensors) {
  const auto& [edge_index, edge_type, source_first] = tensors;
  const Matrix ends = matrix_of(edge_index);
  if (ends.rows != 2) fail(ErrorCode::invalid_count, "Plan: edge_index has {} rows", ends.rows);
  const auto* second_row = static_cast<const std::byte*>(ends.data) + edge_index.nbytes() / 2;
  return {.row = {source_first ? second_row : ends.data, ends.width, ends.type},
          .column = {source_first ? ends.data : second_row, ends.width, ends.type},
          .type = edge_type ? Indices{reachable_data(*edge_type), edge_type->size(),
                                      scalar_of(*edge_type)}
                            : Indices{}};
}

Options options_of(const Launch& launch) {
  const auto [threads, stream] = launch;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives its streams as integers.
  return {.threads = threads, .stream = reinterpret_cast<CUstream_st*>(stream)};
}

Messages messages_of(const MessageTensors& tensors) {
  const auto& [weight, relation, input, mul, rotation_width, flags] = tensors;
  return {matrix_of(weight), matrix_of(relation),           matrix_of(input), mul,
          rotation_width,    {flags[0], flags[1], flags[2]}};
}

Gradients gradients_of(const GradientTensors& tensors) {
  return {matrix_of(tensors[0]), matrix_of(tensors[1]), matrix_of(tensors[2])};
}

template <class Each>
Pna<Each> aggregates_of(const std::array<MaybeDense, 4>& tensors) {
  return {matrix_of(tensors[0]), matrix_of(tensors[1]), matrix_of(tensors[2]),
          matrix_of(tensors[3])};
}

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void bind_plan(nb::module_& module) {
  nb::class_<Plan>(module, "GraphPlan")
      .def(
          "__init__",
          [](Plan* plan, const EdgeTensors& edges, const std::array<std::size_t, 3>& shape,
             const Launch& launch) {
            new (plan) Plan{edges_of(edges), {shape[0], shape[1], shape[2]}, options_of(launch)};
          },
          nb::arg().noconvert(), nb::arg(), nb::arg(), WithoutGil{})
      .def(
          "matches",
          [](const Plan& plan, const EdgeTensors& edges, const Launch& launch) {
            return plan.matches(edges_of(edges), options_of(launch));
          },
          nb::arg().noconvert(), nb::arg(), WithoutGil{})
      .def(
          "subgraph",
          [](const Plan& plan, const nb::ndarray<bool, nb::c_contig>& is_kept,
             const Launch& launch) {
            return plan.subgraph({is_kept.data(), is_kept.size()}, options_of(launch));
          },
          nb::arg().noconvert(), nb::arg(), WithoutGil{})
      .def(
          "copy_edges",
          [](const Plan& plan, const nb::ndarray<std::int64_t, nb::c_contig>& out,
             const Launch& launch) {
            plan.copy_edges({out.data(), out.size()}, options_of(launch));
          },
          nb::arg().noconvert(), nb::arg(), WithoutGil{})
      .def_prop_ro("edges", &Plan::edges)
      .def_prop_ro("memory", &Plan::memory);
}

/// No argument is converted, since the copy of a strided output would be written and lost.
template <class... Arguments>
void bind_kernel(nb::module_& module, const char* name, void (*kernel)(Arguments...)) {
  module.def(name, kernel, (static_cast<void>(sizeof(Arguments)), nb::arg().noconvert())...,
             WithoutGil{});
}

void run_rspmm(const Plan& plan, const MessageTensors& messages, Sum sum, const Dense& out,
               const Launch& launch) {
  rspmm(plan, messages_of(messages), sum, matrix_of(out), options_of(launch));
}

void run_rspmm_backward(const Plan& plan, const MessageTensors& messages, Sum sum,
                        const std::tuple<MaybeDense, Dense>& out_and_gradient,
                        const GradientTensors& gradients, const Launch& launch) {
  const auto& [out, out_gradient] = out_and_gradient;
  rspmm_backward(plan, messages_of(messages), sum, matrix_of(out), matrix_of(out_gradient),
                 gradients_of(gradients), options_of(launch));
}

void run_pna(const Plan& plan, const MessageTensors& messages, const std::array<MaybeDense, 4>& out,
             const Launch& launch) {
  pna(plan, messages_of(messages), aggregates_of<Matrix>(out), options_of(launch));
}

void run_pna_backward(const Plan& plan, const MessageTensors& messages,
                      const std::array<MaybeDense, 4>& out,
                      const std::array<MaybeDense, 4>& out_gradient,
                      const GradientTensors& gradients, const Launch& launch) {
  pna_backward(plan, messages_of(messages), aggregates_of<ConstMatrix>(out),
               aggregates_of<ConstMatrix>(out_gradient), gradients_of(gradients),
               options_of(launch));
}

}  // namespace
}  // namespace allfold::graph

void bind_graph(nanobind::module_& module) {
  using namespace allfold::graph;
  nanobind::enum_<Sum>(module, "GraphSum")
      .value("add", Sum::add)
      .value("min", Sum::min)
      .value("max", Sum::max)
      .value("mean", Sum::mean);
  nanobind::enum_<Mul>(module, "GraphMul")
      .value("mul", Mul::mul)
      .value("add", Mul::add)
      .value("rotate", Mul::rotate);
  // PyTorch keeps the kernels, and through them the cached plans, until the process ends.
  nanobind::set_leak_warnings(false);
  bind_plan(module);
  bind_kernel(module, "rspmm", run_rspmm);
  bind_kernel(module, "rspmm_backward", run_rspmm_backward);
  bind_kernel(module, "pna", run_pna);
  bind_kernel(module, "pna_backward", run_pna_backward);
}
