#pragma once

#include <memory>
#include <variant>

#include "engine/route.hpp"
#include "engine/signature.hpp"
#include "memory/average_payload.hpp"
#include "memory/device/staged_payload.hpp"
#include "memory/plain_payload.hpp"
#include "memory/sum_payload.hpp"

namespace allfold::engine {

struct WireSize {
  Count units;  ///< In the message, or in the longest share.
  Bytes unit_size;
};

WireSize wire_size_of(const Signature& signature, Form form);

/// The payloads of one call, each around the one before: its form, the division of an average, and
/// the staging of buffers on a device.
class Payloads {
 public:
  /// `ranks` is how many shares a divided buffer has.
  Payloads(Form form, const Signature& signature, const Terms& terms, const Call& call, int ranks);
  Payloads(const Payloads&) = delete;
  Payloads& operator=(const Payloads&) = delete;
  ~Payloads() = default;

  [[nodiscard]] memory::Payload& outermost() const { return *outermost_; }
  /// Null unless that is the form.
  [[nodiscard]] const memory::ElementPayload* elements() const {
    return std::get_if<memory::ElementPayload>(&form_);
  }
  /// Null if the buffers are on the host and follow no stream.
  [[nodiscard]] memory::StagedPayload* staged() const { return staged_.get(); }

  /// Runs `body`, after which all results are in the buffers.
  template <class Body>
  void use(const Body& body) const {
    if (!staged_) return body();
    try {
      body();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::truncated) staged_->finish();
      throw;
    }
    staged_->finish();
  }

 private:
  memory::Payload& make_form(Form form, const Signature& signature, const Terms& terms,
                             const Call& call);
  void stage(std::optional<Element> element, const Call& call, int ranks, void* stream);

  std::variant<memory::BytePayload, memory::ElementPayload, memory::ItemPayload, memory::SumPayload,
               std::unique_ptr<memory::Payload>>
      form_;
  std::unique_ptr<memory::AveragePayload> average_;
  std::unique_ptr<memory::StagedPayload> staged_;
  memory::Payload* outermost_;
};

}  // namespace allfold::engine
