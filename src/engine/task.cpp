#include "engine/task.hpp"

#include "engine/compression/streams.hpp"
#include "engine/device/local.hpp"
#include "engine/network/executor.hpp"
#include "memory/copy_payload.hpp"

namespace allfold::engine {

/// The call on a single byte that stands in for one without data.
struct Task::Token {
  Token(const Signature& empty, const Team& team)
      : signature{token_for(empty)},
        bytes(2 * static_cast<std::size_t>(team.ranks())),
        call{signature.kind, signature.root} {
    const auto side = [&](BufferTraits traits, std::byte* base, Shares& shares) -> Buffer {
      if (!traits.counts(team.rank() == call.root)) return {nullptr, {}, &layout_of_bytes()};
      if (traits.is_divided) shares = Shares{Count{1}};
      return {base, Count{1}.times(traits.is_divided ? team.ranks() : 1), &layout_of_bytes()};
    };
    call.send = side(traits_of(call.kind).send, bytes.data(), call.send_shares);
    call.receive = side(traits_of(call.kind).receive, &bytes[team.ranks()], call.receive_shares);
  }

  Signature signature;
  std::vector<std::byte> bytes;
  Call call;
};

[[gnu::flatten]] Task::Task(Team* team, Call& call, const Terms& terms, const Signature& signature,
                            const Route& route)
    : team_{team},
      terms_{terms},
      route_{route},
      token_{route.is_token ? std::make_unique<Token>(signature, *team) : nullptr},
      call_{token_ ? &token_->call : &call},
      signature_{token_ ? &token_->signature : &signature},
      payloads_{route.form, *signature_, terms, *call_, team != nullptr ? team->ranks() : 1} {
  if (route.path == Path::local) return;
  call_->stamp = stamp_of(signature, call, terms);
  // A flag announces its size anyway, but sizes that differ may lead to different paths.
  stamp_ = call_->stamp.with(signature.size.value());
  if (route.path == Path::messages || route.is_token) call_->stamp = stamp_;
  if (only_moves(call.kind) && route.path == Path::node) stamp_ = call_->stamp;
  needs_preface_ = payloads_.staged() != nullptr || route.asks_devices || route.compresses;
  prepare_path();
}

Task::~Task() = default;

void Task::prepare_path() {
  memory::Payload& payload = payloads_.outermost();
  if (route_.path == Path::messages) {
    cursor_.emplace(payload, *call_, team_->rank(), team_->ranks());
    schedule_ = team_->schedule_for(route_.choice.shape, cursor_->access());
    return;
  }
  const auto is_array = [&](const ConstBuffer& buffer) {
    return buffer.count.is_zero() || payload.view(buffer) != nullptr;
  };
  const memory::ElementPayload* elements = payloads_.elements();
  if (route_.node_algorithm == node::Algorithm::short_fold && elements == &payload &&
      !payload.has_padding() && is_array(call_->send) && is_array(call_->receive) &&
      !(call_->in_place && call_->kind == Collective::reduce_scatter)) {
    short_fold_ = {.count = (signature_->size / payload.unit_size()).value(),
                   .size = signature_->size.value(),
                   .kernel = elements->kernel(),
                   .role = node::role_in(call_->kind, call_->root, team_->rank(), team_->ranks())};
  }
}

void Task::follow_path_with_payloads() {
  payloads_.use([&] {
    if (cursor_) return execute(*team_, route_.choice, *schedule_, *cursor_);
    node::perform(*team_->channel(), route_.node_algorithm, payloads_.outermost(), *call_);
  });
}

void Task::run_with_preface() {
  payloads_.outermost().start();
  try_other_routes();
}

void Task::try_other_routes() {
  std::optional<memory::ProfiledRange> range;
  if (payloads_.staged() != nullptr && !team_->is_polled()) range.emplace("allfold collective");
  if (route_.compresses && try_streams(*team_, *call_, terms_, *signature_, route_.polls)) return;
  if (route_.asks_devices &&
      team_->devices().try_perform(*call_, *signature_, route_.form, payloads_.staged()))
    return;
  follow_path();
}

void Task::start() {
  if (route_.path == Path::local) return copy_locally();
  if (const memory::StagedPayload* staged = payloads_.staged())
    inputs_ready_ = staged->mark_streams();
  team_->backlog().add(*this);
}

void Task::run_in_background() noexcept {
  try {
    // The first look comes after `start` has returned, as what follows waits for the GPU.
    for (; !inputs_ready_.empty(); inputs_ready_.pop_back()) {
      do team_->hand_back(-1, 1);
      while (!inputs_ready_.back().has_passed());
    }
    try_other_routes();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Task::copy_locally() {
  const Call& call = *call_;
  if (call.send.size().is_zero()) return;
  payloads_.outermost().start();
  if (call.in_place || call.receive.size().is_zero()) return;
  if (!only_moves(call.kind))
    return combine_anywhere(replace, call.send, call.receive, terms_.options);
  const CollectiveTraits& traits = traits_of(call.kind);
  payloads_.use([&] {
    memory::copy_payload(payloads_.outermost(),
                         traits.send.is_divided ? call.send_block(0) : call.send,
                         traits.receive.is_divided ? call.receive_block(0) : call.receive);
  });
}

}  // namespace allfold::engine
