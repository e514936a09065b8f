#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "support/settings.hpp"
#include "support/types.hpp"

// The protocol between the clients and the server at process 0. The handshake is:
//
//   server: challenge   a nonce
//   client: request     its pid, a nonce, and a MAC that proves that it has the key
//   server: accepted    its own MAC; or else rejected, with the reason

namespace lpf::tcp {

using Key = std::array<unsigned char, 32>;
using Nonce = std::array<unsigned char, 32>;

/// From LPF_JOIN_KEY, or else from the user's key file, which is created if there is none.
[[nodiscard]] Key load_key(const Settings& settings);

struct Frame {
  enum Kind : std::uint32_t {
    challenge = 0x4c504601,
    request,
    accepted,
    rejected,
    allgather_input,
    allgather_result,
    timeout,      ///< The client stops waiting, and is rejected with the list of missing pids.
    peer_failed,  ///< The Pid of the first client that has disconnected from a complete group.
    message,      ///< A MessageHeader and a blob, which the server relays.
  };

  Kind kind;
  std::string payload;

  [[nodiscard]] std::string encode() const;
};

struct MessageHeader {
  Pid destination;
  unsigned tag_index;
};

/// Of a payload, before and after authentication.
inline constexpr std::size_t max_handshake_size = 4096;
inline constexpr std::size_t max_frame_size = 256 * mebibyte;

/// Splits a byte stream into frames.
class FrameParser {
 public:
  void append_bytes(std::string_view bytes) { unparsed_ += bytes; }

  /// Throws for an invalid header, or a payload above `max_size`.
  [[nodiscard]] std::optional<Frame> try_parse(std::size_t max_size);

 private:
  std::string unparsed_;
};

struct JoinRequest {
  Pid pid;
  Pid nprocs;
};

[[nodiscard]] Frame make_request(const Key& key, std::string_view challenge, JoinRequest request);

/// Empty unless `frame` is a request that was made with `key` for `challenge`.
[[nodiscard]] std::optional<JoinRequest> verify_request(const Key& key, std::string_view challenge,
                                                        const Frame& frame);

[[nodiscard]] Frame make_acceptance(const Key& key, const Frame& request);

}  // namespace lpf::tcp
