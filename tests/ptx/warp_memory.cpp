#include <algorithm>
#include <cstring>

#include "warp.hpp"

namespace allfold::ptx {
namespace {

constexpr std::uint64_t sector_size = 32;

template <class T>
std::uint64_t read_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

std::uint64_t read(const std::byte* from, Type type) {
  const std::uint64_t bits = type.bits == 64   ? read_as<std::uint64_t>(from)
                             : type.bits == 32 ? read_as<std::uint32_t>(from)
                             : type.bits == 16 ? read_as<std::uint16_t>(from)
                                               : read_as<std::uint8_t>(from);
  const std::uint64_t sign = type.kind == 's' ? std::uint64_t{1} << (type.bits - 1) : 0;
  return (bits ^ sign) - sign;
}

}  // namespace

std::byte* Warp::locate(const Instruction& instruction, unsigned lane, std::size_t size) {
  std::uint64_t address = registers_[instruction.operands[0]][lane] + instruction.offset;
  Space space = instruction.space;
  if (space == Space::generic) {
    space = std::max(Space::global, static_cast<Space>(address >> 56));
    address -= window_of(space);
  } else if (space == Space::shared) {
    address = static_cast<std::uint32_t>(address);
  }
  if (address % size != 0)
    throw Fault{fmt::format("{} bytes at {:#x} are misaligned", size, address)};
  if (space == Space::global) {
    if (recent_ == nullptr || !recent_->holds(address, size))
      recent_ = &memory_.global.require(address, size);
    if (recent_->kind == Kind::pinned) memory_.counts.bus_bytes += size;
    if (sectors_.empty() || sectors_.back() != address / sector_size)
      sectors_.push_back(address / sector_size);
    return recent_->at(address);
  }
  const bool reads = instruction.action == Action::load;
  // A kernel has no right to write its parameters, so they are empty for that.
  const std::span parameters{const_cast<std::byte*>(memory_.launch.parameters.data()),
                             reads && space == Space::param ? kernel_.parameter_size : 0};
  const std::span<std::byte> bytes =
      space == Space::shared ? memory_.shared
      : space == Space::local
          ? std::span{local_}.subspan(lane * kernel_.local_size, kernel_.local_size)
          : parameters;
  if (address >= bytes.size() || size > bytes.size() - address)
    throw Fault{
        fmt::format("{} bytes at {} are outside a space of {}", size, address, bytes.size())};
  if (space == Space::shared) {
    using enum RaceDetector::Use;
    memory_.races.touch(address, size, number_ * warp_size + lane,
                        reads                                 ? RaceDetector::read
                        : instruction.action == Action::store ? write
                                                              : atomic);
  }
  return &bytes[address];
}

void Warp::access(const Instruction& instruction, Lanes lanes) {
  const std::size_t size = instruction.type.bits / 8;
  const bool reads = instruction.action == Action::load;
  const std::span values =
      reads ? std::span{instruction.results} : std::span{instruction.operands}.subspan(1);
  sectors_.clear();
  for_each_lane(lanes, [&](unsigned lane) {
    std::byte* place = locate(instruction, lane, size * values.size());
    for (const int number : values) {
      std::uint64_t& value = registers_[number][lane];
      if (reads) {
        value = read(place, instruction.type);
      } else if (instruction.action == Action::store) {
        std::memcpy(place, &value, size);
      } else {
        Row before{};
        Row after;
        before[lane] = read(place, instruction.type);
        instruction.compute(after, std::array<const Row*, 2>{&before, &registers_[number]}.data());
        std::memcpy(place, &after[lane], size);
        for (const int result : instruction.results) registers_[result][lane] = before[lane];
      }
      place += size;
    }
  });
  if (sectors_.empty()) return;
  std::ranges::sort(sectors_);
  ++memory_.counts.requests;
  memory_.counts.sectors += std::ranges::unique(sectors_).begin() - sectors_.begin();
}

}  // namespace allfold::ptx
