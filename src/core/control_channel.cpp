#include "core/control_channel.hpp"

namespace lpf {

void ControlChannel::send_blob(Pid peer, std::string_view blob) {
  PacketBuilder packet;
  for (std::size_t offset = 0; offset < blob.size(); offset += allocator_.max_segment_size) {
    const std::string_view chunk = blob.substr(offset, allocator_.max_segment_size);
    std::memcpy(packet.append_bytes(allocator_, chunk.size()), chunk.data(), chunk.size());
  }
  endpoint_.send_packet(peer, PacketOpcode::control, packet.finalize());
  endpoint_.flush();
}

std::string ControlChannel::receive_blob(Pid peer) {
  std::string blob;
  endpoint_.wait_until([&] {
    while (const auto* fragment =
               endpoint_.poll(peer, PacketOpcode::control, WaitHint::unbounded)) {
      blob.append(reinterpret_cast<const char*>(fragment->bytes.data()), fragment->bytes.size());
      if (fragment->is_last) return true;
    }
    return false;
  });
  return blob;
}

}  // namespace lpf
