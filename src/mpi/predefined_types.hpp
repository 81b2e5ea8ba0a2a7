#pragma once

#include <mpi.h>

#include <array>
#include <vector>

#include "core/element.hpp"
#include "core/layout.hpp"
#include "mpi/handle_hash.hpp"

namespace allfold::mpi {

/// The predefined types whose elements Allfold knows.
class PredefinedTypes {
 public:
  struct Row {
    MPI_Datatype type;
    Element element;
  };

  static const PredefinedTypes& instance() {
    // Never destroyed: a program may call MPI from an exit handler.
    static const auto* const table = new PredefinedTypes;
    return *table;
  }

  [[nodiscard]] const Layout* find(MPI_Datatype type) const {
    return buckets_[bucket_of(type)].layout;
  }
  [[nodiscard]] MPI_Datatype find(Element element) const;

 private:
  static constexpr int bits = 9;

  struct Bucket {
    MPI_Datatype type;
    const Layout* layout;
  };

  PredefinedTypes();

  /// The bucket that holds `type`, or the empty one where it would go.
  [[nodiscard]] std::size_t bucket_of(MPI_Datatype type) const {
    std::size_t index = hash_handle<bits>(type);
    while (buckets_[index].type != type && buckets_[index].layout != nullptr) {
      index = (index + 1) % buckets_.size();
    }
    return index;
  }

  std::vector<Row> rows_;
  std::vector<Layout> layouts_;
  std::array<Bucket, 1 << bits> buckets_{};
};

/// The layout of a predefined type whose element Allfold knows; otherwise null. Calls no MPI
/// function after its first use, so it is safe inside a user op.
inline const Layout* predefined_layout(MPI_Datatype type) {
  return PredefinedTypes::instance().find(type);
}

/// A predefined type whose element this is; otherwise MPI_DATATYPE_NULL.
inline MPI_Datatype predefined_type(Element element) {
  return PredefinedTypes::instance().find(element);
}

/// The scalar of that family and size, or `Scalar::none`. Of two, the IEEE format.
Scalar scalar_with(Family family, std::size_t size);

}  // namespace allfold::mpi
