#include "graph/checked_task.hpp"

#include <algorithm>
#include <string>

#include "core/element.hpp"
#include "graph/engine.hpp"
#include "memory/device/device.hpp"

namespace allfold::graph {
namespace {

int ordinal_of(const void* address) {
  if (memory::device() == nullptr) return -1;
  const memory::Residence where = memory::device()->locate(address);
  return where.is_on_device() ? where.ordinal : -1;
}

std::string place_named(int ordinal) {
  return ordinal < 0 ? "in host memory" : fmt::format("on GPU {}", ordinal);
}

std::string_view type_named(Scalar type) {
  return type > Scalar::byte ? "no known type" : traits_of(type).name;
}

/// Gives the end of an array that is not empty.
std::uintptr_t check_address(const char* name, const void* data, Count count, Scalar type) {
  const auto begin = reinterpret_cast<std::uintptr_t>(data);
  const Bytes each = size_of(Element{type});
  if (data == nullptr) fail(ErrorCode::invalid_buffer, "{} is null", name);
  if (begin % each.value() != 0) {
    fail(ErrorCode::invalid_buffer, "{} is not aligned to {} bytes", name, each.value());
  }
  return (Bytes{begin} + count * each).value();
}

void check_index(const char* prefix, std::uint64_t position, std::int64_t index, const char* matrix,
                 std::size_t rows) {
  if (index >= 0 && std::cmp_less(index, rows)) return;
  fail(ErrorCode::invalid_argument, "{}{}] is {}, but {} has {} rows", prefix, position, index,
       matrix, rows);
}

std::size_t rotation_width_of(const Messages& messages, std::size_t width) {
  const std::size_t length = messages.rotation_width == 0 ? width : messages.rotation_width;
  if (length % 2 != 0 || (length != 0 && width % length != 0)) {
    fail(ErrorCode::invalid_argument,
         "the rotation width is {}, but must be even and divide the width of input, {}", length,
         width);
  }
  return std::max<std::size_t>(length, 2);
}

}  // namespace

void check_edge(std::uint64_t position, std::int64_t row, std::int64_t column,
                std::optional<std::int64_t> type, const Shape& shape) {
  check_index("edge_index[0, ", position, row, "the output", shape.rows);
  check_index("edge_index[1, ", position, column, "input", shape.columns);
  if (type) check_index("edge_type[", position, *type, "relation", shape.relations);
}

int check_edges(const Edges& edges, const Shape& shape) {
  const bool is_typed = shape.relations != 0 || edges.type.size != 0;
  std::optional<int> ordinal;
  for (const auto& [name, array] : {std::pair{"edge_index[0]", edges.row},
                                    {"edge_index[1]", edges.column},
                                    {"edge_type", is_typed ? edges.type : edges.row}}) {
    if (array.type != Scalar::int32 && array.type != Scalar::int64) {
      fail(ErrorCode::invalid_type, "{} is {}, but must be int32 or int64", name,
           type_named(array.type));
    }
    if (array.size != edges.row.size) {
      fail(ErrorCode::invalid_count, "{} has {} entries, but edge_index[0] has {}", name,
           array.size, edges.row.size);
    }
    if (array.size == 0) continue;
    check_address(name, array.data, Count{array.size}, array.type);
    const int here = ordinal_of(array.data);
    if (ordinal.value_or(here) != here) {
      fail(ErrorCode::invalid_buffer, "{} is {}, but edge_index[0] is {}", name, place_named(here),
           place_named(*ordinal));
    }
    ordinal = here;
  }
  return ordinal.value_or(-1);
}

void check_beside_edges(const Plan& plan, const char* name, const void* data, std::size_t size,
                        std::size_t each, Scalar type) {
  if (Count{size} != Count{plan.edges()}.times(each)) {
    fail(ErrorCode::invalid_count, "{} has {} entries, but the plan has {} edges", name, size,
         plan.edges());
  }
  if (size == 0) return;
  check_address(name, data, Count{size}, type);
  if (const int planned = Engine::of(plan).ordinal(); ordinal_of(data) != planned) {
    fail(ErrorCode::invalid_buffer, "{} is {}, but the plan is {}", name,
         place_named(ordinal_of(data)), place_named(planned));
  }
}

void check_shape(const Shape& shape) {
  const std::size_t nodes = std::max(shape.rows, shape.columns);
  if (std::bit_width(nodes | 1) + std::bit_width(shape.relations) > 63) {
    fail(ErrorCode::overflow,
         "the ids of {} nodes and {} relations take more than 63 bits together", nodes,
         shape.relations);
  }
}

CheckedTask::CheckedTask(const Plan& plan, const Messages& messages, Aggregate aggregate)
    : plan_{plan} {
  const Scalar type = messages.input.type;
  if (type < Scalar::float16 || type > Scalar::float64) {
    fail(ErrorCode::invalid_type, "input is {}, but must be float16, bfloat16, float32 or float64",
         type_named(type));
  }
  if (messages.mul > Mul::rotate) {
    fail(ErrorCode::invalid_op, "mul is {}, which is no Mul", static_cast<int>(messages.mul));
  }
  task_.type = type;
  task_.aggregate = aggregate;
  task_.mul = messages.mul;
  task_.width = messages.input.width;
  task_.conventions = messages.conventions;
  const bool has_weights = messages.weight.type != Scalar::none;
  if (has_weights) task_.heads = messages.weight.width;
  if (task_.heads == 0 || task_.width % task_.heads != 0) {
    fail(ErrorCode::invalid_count,
         "edge_weight has {} heads, which do not divide the width of input, {}", task_.heads,
         task_.width);
  }
  if (messages.mul == Mul::rotate)
    task_.rotation_width = rotation_width_of(messages, task_.width / task_.heads);

  if (plan.edges() != 0) ordinal_ = Engine::of(plan).ordinal();
  task_.input = add("input", messages.input, plan.shape().columns, task_.width, false);
  if (messages.relation.type != Scalar::none || messages.mul != Mul::mul) {
    if (plan.shape().relations == 0 && plan.edges() != 0) {
      fail(ErrorCode::invalid_argument,
           "the messages need relations, but the plan has no edge types");
    }
    task_.relation = add("relation", messages.relation, plan.shape().relations, task_.width, false);
  }
  if (has_weights)
    task_.weight = add("edge_weight", messages.weight, plan.edges(), task_.heads, false);
}

void CheckedTask::write_out(Slot slot, const char* name, const Matrix& out) {
  task_.out[slot] = add(name, out, plan_.shape().rows, task_.width, true);
}

void CheckedTask::read_out(Slot slot, const char* name, const ConstMatrix& out) {
  task_.out[slot] = add(name, out, plan_.shape().rows, task_.width, false);
}

void CheckedTask::read_out_gradient(Slot slot, const char* name, const ConstMatrix& gradient) {
  task_.out_gradient[slot] = add(name, gradient, plan_.shape().rows, task_.width, false);
}

void CheckedTask::write_gradients(const Gradients& gradients) {
  const auto wanted = [&](const char* name, const Matrix& gradient, std::size_t rows,
                          std::size_t width) {
    return gradient.type == Scalar::none ? nullptr : add(name, gradient, rows, width, true);
  };
  const Shape& shape = plan_.shape();
  task_.weight_gradient =
      wanted("edge_weight's gradient", gradients.weight, plan_.edges(), task_.heads);
  task_.relation_gradient =
      wanted("relation's gradient", gradients.relation, shape.relations, task_.width);
  if (task_.relation_gradient != nullptr && task_.relation == nullptr) {
    fail(ErrorCode::invalid_argument, "relation's gradient is wanted, but relation is missing");
  }
  task_.input_gradient = wanted("input's gradient", gradients.input, shape.columns, task_.width);
}

std::byte* CheckedTask::add(const char* name, const ConstMatrix& matrix, std::size_t rows,
                            std::size_t width, bool is_written) {
  if (matrix.type != task_.type) {
    fail(ErrorCode::invalid_type, "{} is {}, but input is {}", name,
         matrix.type == Scalar::none ? "missing" : type_named(matrix.type), type_named(task_.type));
  }
  if (matrix.rows != rows || matrix.width != width) {
    fail(ErrorCode::invalid_count, "{} is {} by {}, but must be {} by {}", name, matrix.rows,
         matrix.width, rows, width);
  }
  const Count count = Count{rows}.times(width);
  if (count.is_zero()) return nullptr;

  const Operand added{name, reinterpret_cast<std::uintptr_t>(matrix.data),
                      check_address(name, matrix.data, count, matrix.type), is_written};
  const int here = ordinal_of(matrix.data);
  if (ordinal_.value_or(here) != here) {
    fail(ErrorCode::invalid_buffer, "{} is {}, but {} is {}", name, place_named(here),
         plan_.edges() != 0 ? "the plan" : operands_[0].name, place_named(*ordinal_));
  }
  ordinal_ = here;
  for (const Operand& other : std::span{operands_}.first(operand_count_)) {
    if ((is_written || other.is_written) && added.begin < other.end && other.begin < added.end) {
      fail(ErrorCode::invalid_buffer, "{} overlaps {}", name, other.name);
    }
  }
  operands_.at(operand_count_++) = added;
  return static_cast<std::byte*>(const_cast<void*>(matrix.data));
}

}  // namespace allfold::graph
