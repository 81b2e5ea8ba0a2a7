#pragma once

#include <array>
#include <optional>

#include "graph/task.hpp"

namespace allfold::graph {

/// Checks all but the values. Gives where the edges lie: a GPU's ordinal, or -1 for the host.
int check_edges(const Edges& edges, const Shape& shape);
/// For an array with `each` entries for each edge.
void check_beside_edges(const Plan& plan, const char* name, const void* data, std::size_t size,
                        std::size_t each, Scalar type);
void check_shape(const Shape& shape);

/// A task that is put together from a caller's matrices, each checked as it is added.
class CheckedTask {
 public:
  CheckedTask(const Plan& plan, const Messages& messages, Aggregate aggregate);

  void write_out(Slot slot, const char* name, const Matrix& out);
  void read_out(Slot slot, const char* name, const ConstMatrix& out);
  void read_out_gradient(Slot slot, const char* name, const ConstMatrix& gradient);
  void write_gradients(const Gradients& gradients);

  [[nodiscard]] const Task& task() const { return task_; }
  /// Where the matrices lie, unless all are empty.
  [[nodiscard]] std::optional<int> ordinal() const { return ordinal_; }

 private:
  struct Operand {
    const char* name;
    std::uintptr_t begin;
    std::uintptr_t end;
    bool is_written;
  };

  std::byte* add(const char* name, const ConstMatrix& matrix, std::size_t rows, std::size_t width,
                 bool is_written);

  const Plan& plan_;
  Task task_{};
  std::optional<int> ordinal_;
  std::array<Operand, 12> operands_{};
  std::size_t operand_count_ = 0;
};

}  // namespace allfold::graph
