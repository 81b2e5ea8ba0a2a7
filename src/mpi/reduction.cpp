#include "mpi/reduction.hpp"

namespace allfold::mpi {

Reduction::Reduction(const AnyType& type, const AnyOp& op, MPI_Comm comm,
                     const Options& /*options*/, int /*ranks*/)
    : type_{type, comm}, operation_{op, type_} {
  const Op checked = operation_.op();
  if (op.kind == AnyOp::Kind::handle && (checked.is(replace) || checked.is(no_op))) {
    fail(ErrorCode::invalid_op, "MPI_REPLACE and MPI_NO_OP are not allowed in a collective");
  }
  const auto element = layout().uniform_element();
  if (checked.is_builtin() && element) {
    payload_ = &forms_.emplace<memory::ElementPayload>(checked.builtin(), *element);
  } else {
    require_support(checked, layout());
    payload_ = &forms_.emplace<memory::ItemPayload>(checked, layout());
  }
}

}  // namespace allfold::mpi
