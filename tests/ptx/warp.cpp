#include "warp.hpp"

#include <algorithm>

namespace allfold::ptx {

Warp::Warp(BlockMemory& memory, unsigned number)
    : memory_{memory},
      kernel_{*memory.launch.kernel},
      number_{number},
      registers_{std::make_unique_for_overwrite<Row[]>(kernel_.registers)},
      local_(kernel_.local_size * warp_size) {
  const Extent block = memory.launch.block;
  all_ = ~Lanes{0} >> (warp_size - std::min(warp_size, block.x * block.y - number * warp_size));
  for (const auto& [constant, value] : kernel_.constants) registers_[constant].fill(value);
}

void Warp::start(Extent block) {
  const Launch& launch = memory_.launch;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const unsigned thread = number_ * warp_size + lane;
    const Lanes below = (1U << lane) - 1;
    const Lanes up_to = below | 1U << lane;
    const std::array<unsigned, special_registers.size()> values{thread % launch.block.x,
                                                                thread / launch.block.x,
                                                                launch.block.x,
                                                                launch.block.y,
                                                                block.x,
                                                                block.y,
                                                                launch.grid.x,
                                                                launch.grid.y,
                                                                lane,
                                                                below,
                                                                up_to,
                                                                ~up_to,
                                                                ~below};
    for (std::size_t at = 0; at < values.size(); ++at) registers_[at][lane] = values[at];
  }
  live_ = all_;
  paths_ = {{0, all_}};
}

void Warp::run(unsigned steps) {
  while (steps != 0 && !has_ended() && barrier_ == nullptr) {
    const auto next = std::ranges::find(paths_, false, &Path::waits);
    if (next == paths_.end()) {
      const Instruction& stuck = kernel_.code[paths_[0].place];
      throw Fault{
          fmt::format("{}: lanes {:#x} wait for others that never come, at {}",
                      stuck.action >= Action::warp_barrier ? "a bad mask" : "a divergent barrier",
                      paths_[0].lanes, stuck.text)};
    }
    const Path path = *next;
    paths_.erase(next);
    follow(path, steps);
  }
}

void Warp::add_path(Path path) {
  if (path.lanes == 0) return;
  const auto after = std::ranges::lower_bound(paths_, path.place, {}, &Path::place);
  if (after != paths_.end() && after->place == path.place) {
    *after = {path.place, path.lanes | after->lanes};
  } else {
    paths_.insert(after, path);
  }
}

void Warp::follow(Path path, unsigned& steps) try {
  const auto ahead = std::ranges::upper_bound(paths_, path.place, {}, &Path::place);
  const std::size_t meeting = ahead == paths_.end() ? SIZE_MAX : ahead->place;
  for (; path.place != meeting && steps != 0; ++path.place, --steps) {
    const Instruction& instruction = kernel_.code[path.place];
    Lanes lanes = path.lanes;
    if (instruction.guard != Instruction::none)
      lanes &= lanes_where(instruction.guard) ^ (instruction.negates_guard ? ~Lanes{0} : 0);
    ++memory_.counts.instructions;
    if (lanes == 0) continue;
    switch (instruction.action) {
      case Action::compute: {
        std::array<const Row*, 4> operands{};
        for (std::size_t at = 0; at < instruction.operands.size(); ++at)
          operands[at] = &registers_[instruction.operands[at]];
        Row values;
        instruction.compute(lanes == live_ ? registers_[instruction.results[0]] : values,
                            operands.data());
        if (lanes != live_) set(instruction.results[0], values, lanes);
        break;
      }
      case Action::pack:
      case Action::unpack:
      case Action::active_mask: regroup(instruction, lanes); break;
      case Action::load:
      case Action::store:
      case Action::atomic: access(instruction, lanes); break;
      case Action::nothing: break;
      case Action::branch:
        --steps;
        add_path({static_cast<std::size_t>(instruction.offset), lanes});
        return add_path({path.place + 1, path.lanes & ~lanes});
      case Action::exit:
        live_ &= ~lanes;
        for (Path& other : paths_) other.waits = false;
        return add_path({path.place + 1, path.lanes & ~lanes});
      case Action::block_barrier:
      case Action::block_or:
        if (lanes == all_) barrier_ = &instruction;
        return add_path({path.place, path.lanes, true});
      default:
        if (!try_together(instruction, lanes)) return add_path({path.place, path.lanes, true});
    }
  }
  add_path(path);
} catch (const Fault& fault) {
  throw Fault{fmt::format("{}, at {}", fault.what(), kernel_.code[path.place].text)};
}

bool Warp::votes_yes() const {
  return barrier_->action == Action::block_or &&
         (lanes_where(barrier_->operands.back()) & all_) != 0;
}

void Warp::pass_barrier(bool verdict) {
  if (barrier_->action == Action::block_or) registers_[barrier_->results[0]].fill(verdict ? 1 : 0);
  paths_ = {{paths_[0].place + 1, all_}};
  barrier_ = nullptr;
}

Lanes Warp::lanes_where(int predicate) const {
  Lanes lanes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    lanes |= static_cast<Lanes>(registers_[predicate][lane] & 1) << lane;
  return lanes;
}

void Warp::set(int result, const Row& values, Lanes lanes) {
  for_each_lane(lanes, [&](unsigned lane) { registers_[result][lane] = values[lane]; });
}

void Warp::regroup(const Instruction& instruction, Lanes lanes) {
  const bool packs = instruction.action == Action::pack;
  const std::vector<int>& parts = packs ? instruction.operands : instruction.results;
  const std::size_t width = instruction.type.bits / parts.size();
  for_each_lane(lanes, [&](unsigned lane) {
    std::uint64_t whole = packs ? 0
                          : instruction.operands.empty()
                              ? lanes
                              : registers_[instruction.operands[0]][lane];
    for (std::size_t at = 0; at < parts.size(); ++at) {
      std::uint64_t& part = registers_[parts[at]][lane];
      packs ? whole |= part % (1ULL << width) << at* width : part = whole >> at * width;
    }
    if (packs) registers_[instruction.results[0]][lane] = whole;
  });
}

bool Warp::try_together(const Instruction& instruction, Lanes lanes) {
  const Row masks = registers_[instruction.operands.back()];
  Lanes named = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    if ((masks[lane] >> lane & 1) == 0)
      throw Fault{fmt::format("a bad mask: lane {} is not in its own", lane)};
    named |= static_cast<Lanes>(masks[lane]);
  });
  if ((named & live_ & ~lanes) != 0) return false;
  if (instruction.action == Action::warp_barrier) {
    memory_.races.warp_barrier(number_);
  } else if (instruction.action >= Action::shuffle_up) {
    shuffle(instruction, lanes);
  } else {
    const Lanes ayes = lanes_where(instruction.operands[0]) & lanes;
    for_each_lane(lanes, [&](unsigned lane) {
      const std::uint64_t own = ayes & masks[lane];
      const bool holds =
          instruction.action == Action::vote_any ? own != 0 : own == (lanes & masks[lane]);
      registers_[instruction.results[0]][lane] = instruction.action == Action::ballot ? own
                                                 : holds                              ? 1
                                                                                      : 0;
    });
  }
  return true;
}

void Warp::shuffle(const Instruction& instruction, Lanes lanes) {
  const Row values = registers_[instruction.operands[0]];
  for_each_lane(lanes, [&](unsigned own) {
    const auto operand = [&](int at) {
      return static_cast<int>(registers_[instruction.operands[at]][own]);
    };
    const auto lane = static_cast<int>(own);
    const int step = operand(1) & 31;
    const int segment = operand(2) >> 8 & 31;
    const int limit = (lane & segment) | (operand(2) & 31 & ~segment);
    const Action how = instruction.action;
    const int wanted = how == Action::shuffle_up          ? lane - step
                       : how == Action::shuffle_down      ? lane + step
                       : how == Action::shuffle_butterfly ? lane ^ step
                                                          : (lane & segment) | (step & ~segment);
    const bool exists = how == Action::shuffle_up ? wanted >= limit : wanted <= limit;
    const int source = exists ? wanted : lane;
    if (((lanes & operand(3)) >> source & 1) == 0)
      throw Fault{
          fmt::format("a bad mask: lane {} reads lane {}, which takes no part", lane, source)};
    registers_[instruction.results[0]][own] = values[source];
    if (instruction.results.size() > 1) registers_[instruction.results[1]][own] = exists ? 1 : 0;
  });
}

}  // namespace allfold::ptx
