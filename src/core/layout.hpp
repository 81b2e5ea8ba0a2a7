#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/element.hpp"
#include "core/sizes.hpp"

namespace allfold {

/// The bytes from `begin` up to `end`, counted from a buffer's base address.
struct Footprint {
  Offset begin;
  Offset end;

  [[nodiscard]] Bytes size() const { return to_bytes(end - begin); }
  friend bool operator==(Footprint, Footprint) = default;
};

struct LayoutMember;

/// A datatype: where the elements of one item lie, and how far apart items are.
/// Immutable and cheap to copy. Its memory grows with its description, not with its size.
class Layout {
 public:
  /// A plain array within a listed node.
  struct Block {
    Offset place;
    Count end;  ///< How many elements this block and the earlier ones have.
  };

  /// `count` bodies, `stride` apart. A body is the list `children`, or else one `element`.
  struct Node {
    Offset offset;
    Count count;
    Offset stride;
    Bytes body_size;
    Bytes payload_before;  ///< The size of the earlier siblings, to find an offset by bisection.
    Element element;
    std::shared_ptr<const std::vector<Node>> children;
    /// If set, the bodies are elements without padding, and lie in these blocks from `offset` on.
    std::shared_ptr<const std::vector<Block>> listed;

    [[nodiscard]] Bytes size() const { return count * body_size; }
    [[nodiscard]] bool is_leaf() const { return !children; }
    /// Whether this is a plain array of its element.
    [[nodiscard]] bool is_run() const {
      return is_leaf() && !listed && (count == Count{1} || stride == extent_of(element));
    }
  };

  /// The empty type.
  Layout() = default;

  static Layout of(Element element);

  /// The members in the order given. The bounds enclose those of the members.
  static Layout structure(std::span<const LayoutMember> members);

  /// As `structure`, for members that are each some items of this type. `end` counts items.
  [[nodiscard]] Layout indexed(std::vector<Block> blocks) const;

  /// `count` items of this type, `stride` bytes apart, as one item.
  [[nodiscard]] Layout repeated(Count count, Offset stride) const;
  [[nodiscard]] Layout repeated(Count count) const { return repeated(count, extent_); }
  [[nodiscard]] Layout shifted(Offset displacement) const;
  [[nodiscard]] Layout resized(Offset lower_bound, Offset extent) const;

  [[nodiscard]] Bytes size() const { return size_; }
  [[nodiscard]] Offset lower_bound() const { return lower_bound_; }
  [[nodiscard]] Offset extent() const { return extent_; }
  [[nodiscard]] Offset true_lower_bound() const { return touched_.begin; }
  [[nodiscard]] Offset true_extent() const { return touched_.end - touched_.begin; }

  /// The smallest range that holds every byte of `count` items. Throws if it overflows.
  [[nodiscard]] Footprint footprint(Count count) const {
    if (count.is_zero() || size_.is_zero()) return {};
    const Offset last = (count - Count{1}) * extent_;
    return {touched_.begin + std::min(last, Offset{}), touched_.end + std::max(last, Offset{})};
  }

  /// The element, if there is only one kind.
  [[nodiscard]] std::optional<Element> uniform_element() const {
    return uniform_.value == Scalar::none ? std::nullopt : std::optional{uniform_};
  }

  /// Each kind of element once, if there are several.
  [[nodiscard]] std::span<const Element> mixed_elements() const {
    return mixed_ ? std::span{*mixed_} : std::span<const Element>{};
  }

  /// Whether `count` items are their own packed form, from the true lower bound on.
  [[nodiscard]] bool is_packed(Count count) const {
    return gapless_ && (count <= Count{1} || std::cmp_equal(extent_.value(), size_.value()));
  }

  /// Whether `count` items are a plain array of one element, from the true lower bound on.
  /// An array of padded pairs is one, though it is not packed.
  [[nodiscard]] bool is_array(Count count) const {
    return array_extent_ > Offset{} && (count <= Count{1} || extent_ == array_extent_);
  }

  /// The address of the first element of a packed buffer or an array.
  template <class Void>
  [[nodiscard]] auto* first_byte(Void* base) const {
    return displace(base, touched_.begin);
  }

  /// The base address of the buffer that starts `index` items after `base`.
  template <class Void>
  [[nodiscard]] auto* item(Void* base, Count index) const {
    return displace(base, index * extent_);
  }

  /// The base address under which `count` items start at `storage` and fill their footprint.
  template <class Void>
  [[nodiscard]] auto* base_within(Void* storage, Count count) const {
    return displace(storage, Offset{} - footprint(count).begin);
  }

  [[nodiscard]] const Node& root() const { return root_; }

 private:
  void set_root(Node root);
  void add_elements_of(const Layout& member);

  Node root_;
  Bytes size_;
  Offset lower_bound_;
  Offset extent_;
  Footprint touched_;
  Offset array_extent_;  // Of one item as a plain array; 0 if it is not one.
  bool gapless_ = true;
  Element uniform_;
  std::shared_ptr<const std::vector<Element>> mixed_;
};

struct LayoutMember {
  Offset displacement;
  Layout layout;
};

/// For plain memory.
const Layout& layout_of_bytes();

}  // namespace allfold
