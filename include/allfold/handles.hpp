#pragma once

#include <mpi.h>

#include <cstddef>
#include <type_traits>

#include "allfold/element.hpp"
#include "allfold/op.hpp"

namespace allfold {

/// A datatype argument: an MPI handle, or `type_of<T>()`.
struct AnyType {
  AnyType(MPI_Datatype datatype) : handle{datatype} {}
  AnyType(Element described_as, std::size_t size) : element{described_as}, item_size{size} {}

  MPI_Datatype handle = MPI_DATATYPE_NULL;
  Element element;
  std::size_t item_size = 0;  ///< 0 if this is a handle.
};

template <class T>
  requires std::is_trivially_copyable_v<T>
AnyType type_of() {
  return {element_of<std::remove_cv_t<T>>, sizeof(T)};
}

/// An op argument: a built-in op, `avg`, a user op or an MPI handle. It does not own what it names.
struct AnyOp {
  enum class Kind { builtin, user, handle, average };

  AnyOp(BuiltinOp op) : kind{Kind::builtin}, builtin{op} {}
  AnyOp(Average /*op*/) : kind{Kind::average} {}
  AnyOp(const UserOp& op) : kind{Kind::user}, user{&op} {}
  AnyOp(MPI_Op op) : kind{Kind::handle}, handle{op} {}

  Kind kind;
  BuiltinOp builtin = no_op;
  const UserOp* user = nullptr;
  MPI_Op handle = MPI_OP_NULL;
};

}  // namespace allfold
