#pragma once

#include "core/layout.hpp"

namespace allfold {

/// `count` items of `layout` at `base`. The layout must outlive it.
template <class Void>
struct BasicBuffer {
  Void* base;
  Count count;
  const Layout* layout;

  [[nodiscard]] Bytes size() const { return count * layout->size(); }

  operator BasicBuffer<const void>() const
    requires(!std::is_const_v<Void>)
  {
    return {base, count, layout};
  }
};

using Buffer = BasicBuffer<void>;
using ConstBuffer = BasicBuffer<const void>;

}  // namespace allfold
