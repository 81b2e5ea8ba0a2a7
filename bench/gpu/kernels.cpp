#include "checked_array.hpp"
#include "kernels/combine.hpp"
#include "kernels/pack.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {
namespace {

using memory::Flat;

constexpr int plain_target = 90;
constexpr int pair_target = 70;

bool is_padded(const Layout& layout) {
  return has_padding(layout.uniform_element().value_or(Element{}));
}
Bytes moved_by(const Layout& layout) {
  return is_padded(layout) ? to_bytes(layout.extent()) : layout.size();
}
Bytes moved_to_write(const Layout& layout) {
  return moved_by(layout).times(is_padded(layout) ? 2 : 1);
}

/// Rates count the sectors that must move. Those hold the padding of pairs, and as that must not be
/// written, a result with padding is read as well.
class KernelTable {
 public:
  explicit KernelTable(const Scale& scale) : scale_{scale} {
    const Bytes size = scale.kernel_size;
    const CheckedArray from{queue_, size, 1};
    const CheckedArray to{queue_, size, 2};
    std::ranges::copy(from.expected(), to.expected().begin());
    copy_rate_ = rate_of(size.times(2),
                         [&] { queue_.copy(from.on_device(), to.on_device(), size.value()); });
    to.check("the copy");
    fmt::print("\n{:<40}{:>10}{:>10}{:>10}\n", fmt::format("Kernels on {} KiB", size.value() >> 10),
               "GB/s", "of copy", "target");
    fmt::print("{:<40}{:>10.1f}\n", "copy within the device", copy_rate_ / 1e9);
  }

  void combine(std::string_view name, BuiltinOp op, Element element) {
    const Layout layout = Layout::of(element);
    const Count count = scale_.kernel_size / layout.size();
    const Bytes span = to_bytes(count * layout.extent());
    const CheckedArray left{queue_, span, 1};
    const CheckedArray right{queue_, span, 2};
    const CheckedArray out{queue_, span, 3};
    kernels::combine(op, layout, left.expected().data(), right.expected().data(),
                     out.expected().data(), count);
    row(fmt::format("combine {}", name), layout,
        (count * moved_by(layout)).times(2) + count * moved_to_write(layout), out, [&] {
          queue_.combine(op, layout, left.on_device(), right.on_device(), out.on_device(), count);
        });
  }

  void pack_and_unpack(std::string_view name, const Layout& layout) {
    const Count count = scale_.kernel_size / layout.size();
    const Bytes span = to_bytes(count * layout.extent());
    const PayloadRange all{Bytes{}, count * layout.size()};
    const CheckedArray from{queue_, span, 1};
    const CheckedArray packed{queue_, all.size, 2};
    const CheckedArray to{queue_, span, 3};
    kernels::pack({from.expected().data(), count, &layout}, all.begin, packed.expected());
    kernels::unpack(packed.expected(), {to.expected().data(), count, &layout}, all.begin);
    row(fmt::format("pack {}", name), layout, all.size + count * moved_by(layout), packed, [&] {
      queue_.read({from.on_device(), count, &layout}, all, Flat::packed, packed.on_device());
    });
    row(fmt::format("unpack {}", name), layout, all.size + count * moved_to_write(layout), to, [&] {
      queue_.write(packed.on_device(), Flat::packed, {to.on_device(), count, &layout}, all);
    });
  }

 private:
  double rate_of(Bytes traffic, FunctionRef<void()> enqueue) {
    constexpr int launches = 10;  // In a row, so that the one wait hardly counts.
    const auto run = [&] {
      for (int launch = 0; launch < launches; ++launch) enqueue();
      queue_.synchronize();
    };
    return launches * static_cast<double>(traffic.value()) /
           median_of(scale_, [&] { return seconds_of(run); });
  }

  void row(const std::string& label, const Layout& layout, Bytes traffic,
           const CheckedArray& result, FunctionRef<void()> enqueue) {
    const double rate = rate_of(traffic, enqueue);
    result.check(label);
    const double share = 100 * rate / copy_rate_;
    const int target = layout.uniform_element()->is_pair() ? pair_target : plain_target;
    fmt::print("{:<40}{:>10.1f}{:>9.0f}%{:>9}%{}\n", label, rate / 1e9, share, target,
               verdict(share, target));
  }

  Scale scale_;
  memory::DeviceQueue queue_{0};
  double copy_rate_ = 0;
};

/// Blocks of `length` elements, each followed by a hole as long.
Layout every_other_block(Element element, std::size_t length) {
  const Layout block = Layout::of(element).repeated(Count{length});
  return block.resized(Offset{}, Count{2} * block.extent());
}

}  // namespace

void time_kernels(const Scale& scale) {
  KernelTable table{scale};
  table.combine("float sum", sum, element_of<float>);
  table.combine("double max", max, element_of<double>);
  table.combine("int8 sum", sum, element_of<std::int8_t>);
  table.combine("float16 sum", sum, element_of<Float16>);
  table.combine("bfloat16 sum", sum, element_of<BFloat16>);
  table.combine("float-int minloc", minloc, element_of<Loc<float, int>>);
  table.combine("double-int maxloc", maxloc, element_of<Loc<double, int>>);
  table.pack_and_unpack("float, blocks of 256", every_other_block(element_of<float>, 256));
  table.pack_and_unpack("double, blocks of 16", every_other_block(element_of<double>, 16));
  table.pack_and_unpack("double-int", Layout::of(element_of<Loc<double, int>>));
  table.pack_and_unpack("short-int", Layout::of(element_of<Loc<short, int>>));
}

}  // namespace allfold::gpu_bench
