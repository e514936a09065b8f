#include "tcp/protocol.hpp"

#include <sodium.h>

#include "support/error.hpp"
#include "support/serialize.hpp"
#include "support/sockets.hpp"

namespace lpf::tcp {
namespace {

struct FrameHeader {
  std::uint32_t kind;
  std::uint32_t size;
};

/// Follows the MAC.
struct RequestBody {
  Nonce nonce;
  JoinRequest request;
};

const unsigned char* as_unsigned(std::string_view blob) {
  return reinterpret_cast<const unsigned char*>(blob.data());
}

std::string compute_mac(const Key& key, std::string_view input) {
  std::array<unsigned char, crypto_auth_BYTES> mac{};
  crypto_auth(mac.data(), as_unsigned(input), input.size(), key.data());
  return to_bytes(mac);
}

/// The label keeps the client's MAC from being valid as the server's.
std::string make_mac_input(std::string_view challenge, std::string_view body) {
  return fmt::format("request {} {}{}", challenge.size(), challenge, body);
}

}  // namespace

std::string Frame::encode() const {
  return to_bytes(FrameHeader{kind, static_cast<std::uint32_t>(payload.size())}) + payload;
}

std::optional<Frame> FrameParser::try_parse(std::size_t max_size) {
  if (unparsed_.size() < sizeof(FrameHeader)) return std::nullopt;
  const auto [kind, size] = from_bytes<FrameHeader>(unparsed_);
  if (kind < Frame::challenge || kind > Frame::message || size > max_size)
    raise_error("protocol error: a frame has kind {:#x} and size {}", kind, size);
  if (unparsed_.size() - sizeof(FrameHeader) < size) return std::nullopt;
  Frame frame{static_cast<Frame::Kind>(kind), unparsed_.substr(sizeof(FrameHeader), size)};
  unparsed_.erase(0, sizeof(FrameHeader) + size);
  return frame;
}

Frame make_request(const Key& key, std::string_view challenge, JoinRequest request) {
  const std::string body = to_bytes(RequestBody{generate_random_value<Nonce>(), request});
  return {Frame::request, compute_mac(key, make_mac_input(challenge, body)) + body};
}

std::optional<JoinRequest> verify_request(const Key& key, std::string_view challenge,
                                          const Frame& frame) {
  const std::string_view payload = frame.payload;
  if (frame.kind != Frame::request || payload.size() < crypto_auth_BYTES + sizeof(RequestBody))
    return std::nullopt;
  const std::string_view body = payload.substr(crypto_auth_BYTES);
  const std::string input = make_mac_input(challenge, body);
  if (crypto_auth_verify(as_unsigned(payload), as_unsigned(input), input.size(), key.data()) != 0)
    return std::nullopt;
  return from_bytes<RequestBody>(body).request;
}

Frame make_acceptance(const Key& key, const Frame& request) {
  return {Frame::accepted, compute_mac(key, "admitted " + request.payload)};
}

}  // namespace lpf::tcp
