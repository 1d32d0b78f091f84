// BASIL 1.0 to 1.2, the XML protocol through which batch systems reserve places from ALPS: one
// request in, one response out. It owns no socket; the daemon is behind BasilBackend.
#pragma once

#include <string>
#include <string_view>

#include "config/error.h"
#include "config/fields.h"
#include "gang/api/snapshot.h"

namespace psched::pbsif {

// Real requests are a few kilobytes.
inline constexpr std::size_t kMaxBasilBytes = kMiB;

// Clients try again after a transient failure. OpenPBS ends a job for a permanent one of syntax.
PSCHED_ENUM(ErrorClass, TRANSIENT, PERMANENT);
PSCHED_ENUM(ErrorSource, INTERNAL, SYSTEM, PARSER, SYNTAX, BACKEND);

class BasilFailure : public Error {
 public:
  BasilFailure(ErrorClass error_class, ErrorSource source, std::string_view text)
      : Error("{}", text), class_(error_class), source_(source) {}

  // In the very words that clients take to mean that a reservation is gone.
  static BasilFailure no_entry(ResId id) {
    return {ErrorClass::PERMANENT, ErrorSource::BACKEND,
            fmt::format("No entry for resId {}", number(id))};
  }

  ErrorClass error_class() const { return class_; }
  ErrorSource source() const { return source_; }

 private:
  ErrorClass class_;
  ErrorSource source_;
};

// Each call throws BasilFailure if it cannot be done.
class BasilBackend {
 public:
  virtual ~BasilBackend() = default;

  virtual const gang::Snapshot& snapshot() = 0;
  // Takes the user, account, job and request, and adds the id. Returns the nodes.
  virtual NodeSet reserve(gang::Reservation& reservation) = 0;
  virtual void confirm(ResId id, int session, const std::string& job) = 0;
  // Returns how many of its applications have yet to end.
  virtual unsigned release(ResId id) = 0;
  virtual void switch_out(ResId id, bool out) = 0;
};

struct BasilResponse {
  std::string xml;  // All ASCII.
  bool success = false;
};

// Whatever the request holds, the response is well formed.
BasilResponse answer_basil(std::string_view request, BasilBackend& backend);

}  // namespace psched::pbsif
