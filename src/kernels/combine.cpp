#include "kernels/combine.hpp"

#include <algorithm>
#include <tuple>

#include "core/layout_walk.hpp"
#include "kernels/blocks.hpp"

namespace allfold::kernels {
namespace {

void combine_strips(BuiltinOp op, const Layout& layout, const void* left, const void* right,
                    void* out, Count count) {
  const KernelSet& kernels = active_kernels();
  for_each_strip(layout, count, [&](const Strip& strip) {
    combine_blocks(kernels, op, {strip.element, strip.blocks, strip.block_length},
                   {.left = {{displace(left, strip.offset), strip.stride}},
                    .right = {{displace(right, strip.offset), strip.stride}},
                    .out = {{displace(out, strip.offset), strip.stride}}});
  });
}

void apply_user_op(const UserOp& op, const Layout& layout, const void* left, const void* right,
                   void* out, Count count) {
  if (layout.footprint(count).size().is_zero()) return;
  if (out != right) {
    if (out == left) fail(ErrorCode::invalid_buffer, "a user op cannot write to its left operand");
    combine_strips(replace, layout, right, right, out, count);
  }
  for (Count done; done < count;) {
    const Count slice = std::min(count - done, Count{op.max_count});
    op.apply(layout.item(left, done), layout.item(out, done), slice.value());
    done += slice;
  }
}

[[gnu::noinline]] void combine_any(Op op, const Layout& layout, const void* left, const void* right,
                                   void* out, Count count) {
  require_support(op, layout);
  if (op.is_builtin()) {
    combine_strips(op.builtin(), layout, left, right, out, count);
  } else {
    apply_user_op(op.user(), layout, left, right, out, count);
  }
}

}  // namespace

ArrayKernel array_kernel(BuiltinOp op, Element element) {
  const bool in_table = op <= no_op && std::max(element.value, element.index) <= Scalar::byte;
  const ArrayKernel kernel = in_table ? active_kernels().array(op, element) : nullptr;
  // These two name the fault.
  if (kernel == nullptr) require_support(op, Layout::of(element));
  return kernel;
}

void combine(Op op, const Layout& layout, const void* in, void* inout, Count count) {
  combine(op, layout, in, inout, inout, count);
}

void combine(Op op, const Layout& layout, const void* left, const void* right, void* out,
             Count count) {
  if (op.is_builtin() && op.builtin() <= no_op && layout.is_array(count)) {
    if (const ArrayKernel kernel = active_kernels().array(op.builtin(), layout.root().element)) {
      std::ignore = count * layout.extent();  // Throws if the array's size overflows.
      kernel(layout.first_byte(left), layout.first_byte(right), layout.first_byte(out),
             count.value() * layout.root().count.value());
      return;
    }
  }
  combine_any(op, layout, left, right, out, count);
}

}  // namespace allfold::kernels
