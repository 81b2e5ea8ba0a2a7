#include "mpi/pass_through.hpp"

#include <memory>

namespace allfold::mpi {

void learn_plain_pair(std::atomic<const PlainPair*>& entry, MPI_Datatype type, MPI_Op op) noexcept {
  try {
    const Layout* layout = predefined_layout(type);
    const auto builtin = builtin_op(op);
    if (layout == nullptr || !builtin) return;
    const Element element = layout->root().element;
    // How 16-bit floats travel depends on the number of ranks.
    const bool is_plain = *builtin <= maxloc && supports(*builtin, element) &&
                          !has_padding(element) && element.value != Scalar::float16 &&
                          element.value != Scalar::bfloat16;
    auto pair = std::make_unique<PlainPair>(PlainPair{
        type, op, is_plain ? native_op(*builtin, element) : MPI_OP_NULL, layout->size().value()});
    const PlainPair* vacant = nullptr;
    if (entry.compare_exchange_strong(vacant, pair.get())) std::ignore = pair.release();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the general route will report it.
  }
}

void forget_plain_pairs() {
  for (auto& entry : plain_pairs) delete entry.exchange(nullptr);
}

}  // namespace allfold::mpi
