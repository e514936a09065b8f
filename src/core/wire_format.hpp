#pragma once

#include <lpf/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "support/error.hpp"
#include "support/serialize.hpp"
#include "transport/transport.hpp"

// The packets of a superstep, and the only encoder and decoder of their records. A change here
// needs a new protocol version in support/settings.cpp.

namespace lpf {

/// PacketHeader::opcode.
enum class PacketOpcode : std::uint8_t {
  exchange,       ///< A send buffer; the immediate data has the SyncFlags.
  relay,          ///< Send buffers for several processes, and the SyncFlags.
  get_response,   ///< The bytes of the eager gets, in the order of their records.
  cts,            ///< A CtsEntry for each rendezvous message.
  fin,            ///< The sender's RMA accesses to the receiver's memory are complete.
  nak,            ///< Replaces one of the three above: the sender has found an invalid record.
  device_routes,  ///< A DeviceRoute for each offer of the CTS.
  control,        ///< A blob of a ControlChannel.
  pause,          ///< No unsolicited packet follows until the sender's superstep has ended.

  // Those of PlanTable. Up to plan_destroy, the immediate data is the plan's id.
  plan_start = PacketHeader::min_unsolicited_opcode,  ///< With the eager bytes.
  plan_data,                                          ///< Two-sided transfers follow.
  plan_fin,      ///< The sender has read the receiver's memory.
  plan_destroy,  ///< The sender's last packet for the plan.
  plan_blocked,  ///< The sender waits in the exchange whose number is the immediate data.
  plan_failure,  ///< The sender starts no more runs.
  plan_fence,    ///< The sender's last packet before an inner context.
  plan_close,    ///< The sender's last packet; the immediate data tells whether it has failed.

  // Those of AsyncMessages. Up to async_ack, the immediate data is the number of packets that the
  // sender has taken from the receiver's PacketRing.
  async_records,
  async_put_data,
  async_get_data,
  async_put_offer,  ///< A RemoteDescriptor.
  async_get_offer,
  async_ack,
  async_signal,  ///< The immediate data is an AsyncSignal.
  async_token,   ///< The immediate data is the DeadlockDetector's token.
};

static_assert(static_cast<unsigned>(PacketOpcode::async_token) < 1U << FragmentHeader::opcode_bits);

/// Iterates over a fragment, and prefetches its cache lines: they come from another CPU.
class FragmentReader {
 public:
  explicit FragmentReader(Bytes bytes)
      : cursor_(bytes.data()), end_(cursor_ + bytes.size()), prefetched_end_(cursor_) {}

  [[nodiscard]] std::size_t get_remaining_size() const { return end_ - cursor_; }

  /// Call it before each item.
  [[gnu::always_inline]] bool has_next() {
    if (cursor_ < next_prefetch_) [[likely]]
      return true;
    const auto look_ahead = [&](std::size_t size) {
      return cursor_ + std::min(size, get_remaining_size());
    };
    for (const std::byte* end = look_ahead(prefetch_distance); prefetched_end_ < end;
         prefetched_end_ += cache_line) {
      __builtin_prefetch(prefetched_end_);
    }
    next_prefetch_ = look_ahead(prefetch_stride);
    return cursor_ != end_;
  }

  [[gnu::always_inline]] const std::byte* read_bytes(std::size_t size) {
    cursor_ += size;
    return cursor_ - size;
  }

  template <typename Value>
  [[gnu::always_inline]] Value read_value() {
    return read_unaligned<Value>(cursor_);
  }

 private:
  // In bytes. Measured on 64 and 4,096 eager puts between CPUs that share no cache.
  static constexpr std::size_t prefetch_distance = kibibyte;
  static constexpr std::size_t prefetch_stride = 256;

  const std::byte* cursor_;
  const std::byte* end_;
  const std::byte* prefetched_end_;
  const std::byte* next_prefetch_ = cursor_;
};

/// A send buffer is a sequence of records. The low two bits of a record's first word select its
/// format:
///
///     put          offset:46 (size-1):16 0:2      then the payload
///     get          offset:46 (size-1):16 1:2
///     select_slot  handle:62 2:2
///     extended     size:56 (opcode-3):6 3:2       then an offset and an argument
///
/// Every segment starts with select_slot, so that each can be decoded by itself, or is a
/// SideChannel's and starts with a marker word.
namespace wire {

using Word = std::uint64_t;

enum class Opcode : Word {
  put,
  get,
  select_slot,  ///< The argument is the target's slot for the records that follow.
  rts_put,      ///< The argument is an RtsArgument.
  rts_get,
  deferred_put,  ///< Only in a side channel: the payload moves in a later superstep.
  lock,          ///< Only on an AsyncLink, where the argument of an extended record is the slot.
  unlock,
  marker = 66,
};

/// Of an RTS: one of these, or the address from which the target of a put is to read.
enum RtsArgument : Word { origin_on_host, origin_on_device };

struct Record {
  Opcode opcode;
  std::size_t offset = 0;
  std::size_t size = 0;
  Word argument = 0;
  /// Set by the decoder: the address after the record's words.
  const std::byte* payload = nullptr;
};

inline constexpr std::size_t extended_record_size = 3 * sizeof(Word);

/// A message of up to this size is always eager: a rendezvous would take more memory.
inline constexpr std::size_t always_eager_size = 128;

/// The most that such a message, or an RTS, adds to a send buffer.
inline constexpr std::size_t max_record_size = 2 * sizeof(Word) + always_eager_size;

constexpr bool fits_eager_offset(std::size_t offset) { return offset >> 46 == 0; }
constexpr bool fits_extended_size(std::size_t size) { return size >> 56 == 0; }

constexpr std::size_t pad_to_word(std::size_t size) {
  return (size + sizeof(Word) - 1) & ~(sizeof(Word) - 1);
}

[[gnu::always_inline]] constexpr Word encode_first_word(const Record& record) {
  const auto opcode = static_cast<Word>(record.opcode);
  if (record.opcode < Opcode::select_slot)
    return record.offset << 18 | (record.size - 1) << 2 | opcode;
  if (record.opcode == Opcode::select_slot) return record.argument << 2 | opcode;
  return record.size << 8 | (opcode - 3) << 2 | 3;
}

/// Writes a record without its payload, and returns the address after it.
[[gnu::always_inline]] inline std::byte* encode_record(std::byte* buffer, const Record& record) {
  buffer = write_unaligned(buffer, encode_first_word(record));
  if (record.opcode <= Opcode::select_slot) return buffer;
  return write_unaligned(write_unaligned(buffer, record.offset), record.argument);
}

[[noreturn, gnu::noinline]] inline void raise_truncated_record(Pid source,
                                                               std::size_t expected_size,
                                                               std::size_t remaining_size) {
  raise_error(
      "protocol error: truncated record from process {}: expected {} bytes, {} remain in the "
      "fragment",
      source, expected_size, remaining_size);
}

/// Calls `visit(const Record&)` for each record. Each call has a constant opcode, so an inlined
/// visitor's switch costs nothing.
template <typename Visit>
[[gnu::always_inline]] inline void decode_records(Pid source, Bytes records, Visit&& visit) {
  constexpr Word format_and_size = (Word{1} << 18) - 1;
  constexpr Word word_put = encode_first_word({Opcode::put, 0, sizeof(Word)});
  constexpr Word word_get = encode_first_word({Opcode::get, 0, sizeof(Word)});
  for (FragmentReader reader(records); reader.has_next();) {
    const auto require_size = [&](std::size_t size) __attribute__((always_inline)) {
      if (reader.get_remaining_size() < size) [[unlikely]]
        raise_truncated_record(source, size, reader.get_remaining_size());
    };
    if (reader.get_remaining_size() < 2 * sizeof(Word)) [[unlikely]] {
      require_size(sizeof(Word));
      if ((FragmentReader(reader).read_value<Word>() & format_and_size) == word_put)
        require_size(2 * sizeof(Word));
    }
    const auto word = reader.read_value<Word>();
    const std::size_t offset = word >> 18;
    // With a constant size, the next record's address does not wait for this one to be read.
    if ((word & format_and_size) == word_put) [[likely]] {
      visit(Record{Opcode::put, offset, sizeof(Word), 0, reader.read_bytes(sizeof(Word))});
      continue;
    }
    const std::size_t size = static_cast<std::uint16_t>(word >> 2) + std::size_t{1};
    if ((word & format_and_size) == word_get) [[likely]] {
      visit(Record{Opcode::get, offset, sizeof(Word), 0, reader.read_bytes(0)});
    } else if (word % 4 == static_cast<Word>(Opcode::put)) {
      require_size(size);
      visit(Record{Opcode::put, offset, size, 0, reader.read_bytes(size)});
    } else if (word % 4 == static_cast<Word>(Opcode::get)) {
      visit(Record{Opcode::get, offset, size, 0, reader.read_bytes(0)});
    } else if (word % 4 == static_cast<Word>(Opcode::select_slot)) {
      visit(Record{Opcode::select_slot, 0, 0, word >> 2});
    } else {
      require_size(2 * sizeof(Word));
      visit(Record{static_cast<Opcode>((word >> 2 & 63) + 3), reader.read_value<Word>(), word >> 8,
                   reader.read_value<Word>(), reader.read_bytes(0)});
    }
  }
}

/// A put or a get, as an observer sees it.
struct DecodedMessage {
  bool is_get;
  lpf_memslot_t slot;
  std::size_t offset;
  std::size_t size;
};

/// Calls `visit(const DecodedMessage&)` for each message that moves in this superstep.
template <typename Visit>
void for_each_message(Pid source, Bytes records, Visit&& visit) {
  lpf_memslot_t slot = 0;
  decode_records(
      source, records, [&](const Record& record) __attribute__((always_inline)) {
        if (record.opcode == Opcode::select_slot) {
          slot = record.argument;
        } else if (record.opcode != Opcode::deferred_put) {
          const bool is_get = record.opcode == Opcode::get || record.opcode == Opcode::rts_get;
          visit(DecodedMessage{is_get, slot, record.offset, record.size});
        }
      });
}

/// Identifies a side channel, and tells observers what it carries.
struct SideChannelId {
  enum Content : std::uint8_t { metadata, records, payload };

  /// Its owner chooses it, such as a letter for the library and one for the purpose.
  std::uint16_t number;
  Content content;

  [[nodiscard]] constexpr Word encode_marker() const {
    return encode_first_word({Opcode::marker, 0, std::size_t{number} << 8 | content});
  }
};

/// The side channel that a segment belongs to, if any. Its contents follow the first word.
[[gnu::always_inline]] inline std::optional<SideChannelId> decode_marker(Bytes segment) {
  if (segment.size() < sizeof(Word)) return std::nullopt;
  const std::byte* cursor = segment.data();
  const auto word = read_unaligned<Word>(cursor);
  if (word % 256 != encode_first_word({Opcode::marker})) return std::nullopt;
  return SideChannelId{static_cast<std::uint16_t>(word >> 16),
                       static_cast<SideChannelId::Content>(word >> 8 & 255)};
}

/// The entries of a CTS are for the receiver's gets, its puts, and then the sender's gets.
struct CtsEntry {
  /// Of a message that writes to the sender's memory; see RendezvousRequest.
  Word trim_offset : 61;
  /// The receiver may use RMA, with the cached descriptor of the slot.
  Word is_rma_accessible : 1;
  /// A RemoteDescriptor follows, which replaces the cached one.
  Word has_descriptor : 1;
  /// An offer of DeviceRendezvous follows.
  Word has_device_offer : 1;
};

}  // namespace wire
}  // namespace lpf
