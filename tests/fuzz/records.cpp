// Any bytes as a peer's send buffer: the superstep may reject them, but must stay inside its
// memory.
#include "core/superstep.hpp"

namespace {

using namespace lpf;

/// Process 1 sends the input, and then only NAKs.
class FuzzTransport final : public Transport {
 public:
  explicit FuzzTransport(Bytes input)
      : Transport(0, 2, {64 * kibibyte, 128 * kibibyte, 2}), input_(input) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {limits.max_eager_size};
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {0}; }
  void send_packet(Pid /*peer*/, PacketHeader /*header*/, Segment* /*segments*/,
                   Completion& /*completion*/) override {}

  PollResult poll(Pid /*peer*/, Fragment& fragment) override {
    const auto opcode = static_cast<std::uint8_t>(std::exchange(next_opcode_, PacketOpcode::nak));
    fragment = {std::exchange(input_, {}), {SyncFlags::sync, opcode, 0}, true};
    return PollResult::received;
  }

  void start_two_sided(Pid /*peer*/, Direction /*direction*/, const TransferDescriptor* transfer,
                       Completion& /*completion*/) override {
    for (; transfer != nullptr; transfer = transfer->next)
      std::memset(transfer->local, 1, transfer->size);
  }

 private:
  Bytes input_;
  PacketOpcode next_opcode_ = PacketOpcode::exchange;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  FuzzTransport transport(std::as_bytes(std::span(data, size)));
  Endpoint endpoint(transport, 0);
  Exchange exchange(endpoint);
  MessageQueue queue(transport, 0, 0);
  std::vector<std::byte> buffer(100);
  static_cast<void>(queue.slots.add(buffer.data(), buffer.size(), SlotKind::global));
  Superstep superstep(endpoint, exchange, queue);
  superstep.start(SyncFlags::no_flag, nullptr);
  superstep.wait();
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
