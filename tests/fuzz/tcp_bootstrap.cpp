// Arbitrary bytes from an unauthenticated client may be rejected, but must never be accepted.
#include <cstdlib>

#include "support/serialize.hpp"
#include "tcp/protocol.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace lpf::tcp;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  FrameParser parser;
  for (const std::string_view chunk : {input.substr(0, size / 3), input.substr(size / 3)}) {
    parser.append_bytes(chunk);
    while (const auto frame = parser.try_parse(max_handshake_size)) {
      if (verify_request(Key{1}, "a challenge", *frame)) std::abort();
      static_cast<void>(lpf::unpack_blobs(frame->payload));
    }
  }
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
