#pragma once

#include <variant>

#include "allfold/options.hpp"
#include "memory/plain_payload.hpp"
#include "memory/sum_payload.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi {

/// The checked type and op of a collective reduction, and the form in which its data travels.
class Reduction {
 public:
  Reduction(const AnyType& type, const AnyOp& op, MPI_Comm comm, const Options& options, int ranks);

  [[nodiscard]] const Datatype& type() const { return type_; }
  [[nodiscard]] const Layout& layout() const { return type_.layout(); }
  [[nodiscard]] Op op() const { return operation_.op(); }
  [[nodiscard]] memory::Payload& payload() const { return *payload_; }

  /// Whether a unit is one plain element, so that MPI could carry the data in a type of its own.
  [[nodiscard]] bool is_elementwise() const {
    return std::holds_alternative<memory::ElementPayload>(forms_);
  }

 private:
  Datatype type_;
  Operation operation_;
  std::variant<std::monostate, memory::ElementPayload, memory::ItemPayload, memory::SumPayload>
      forms_;
  memory::Payload* payload_;
};

}  // namespace allfold::mpi
