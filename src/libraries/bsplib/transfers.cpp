#include "libraries/bsplib/transfers.hpp"

namespace lpf::bsplib {
namespace {

/// The argument of a deferred put that its origin pushes. Any other is an offset in its buffer.
constexpr wire::Word pushed_by_origin = UINT64_MAX;

void encode_deferred_put(std::byte* buffer, const Request& put, wire::Word argument) {
  wire::encode_record(buffer, {wire::Opcode::deferred_put, put.remote_offset, put.size, argument});
}

}  // namespace

Transfers::Transfers(MessageQueue& queue, std::size_t max_unbuffered_count)
    : channel(queue, {'B' << 8 | 'p', wire::SideChannelId::records}),
      queue_(queue),
      address_space_slot_(
          queue.slots.add(reinterpret_cast<void*>(1), PTRDIFF_MAX, SlotKind::local)),
      last_sent_slots_(queue.transport.nprocs, LPF_INVALID_MEMSLOT),
      last_received_slots_(last_sent_slots_),
      max_unbuffered_count_(max_unbuffered_count),
      buffer_(queue.heap),
      buffer_slot_(queue.slots.add(nullptr, 0, SlotKind::global)) {}

std::byte* Transfers::append_put_record(const Request& put, std::size_t record_size) {
  lpf_memslot_t& selected_slot = last_sent_slots_[put.peer];
  if (selected_slot == put.remote_slot) return channel.append_bytes(put.peer, record_size);
  std::byte* buffer = channel.append_bytes(put.peer, sizeof(wire::Word) + record_size);
  selected_slot = put.remote_slot;
  return wire::encode_record(buffer,
                             {.opcode = wire::Opcode::select_slot, .argument = selected_slot});
}

SlotOffset Transfers::allocate_buffer(const Request& request) {
  // Some CPUs copy five times slower between addresses that are aligned differently.
  const std::size_t padding =
      (reinterpret_cast<std::uintptr_t>(request.local) - buffer_.size()) % cache_line;
  // The maximum saturates a sum that wraps.
  const std::size_t offset = buffer_.extend(std::max(padding + request.size, request.size));
  queue_.slots.rebind(buffer_slot_, buffer_.data(), buffer_.capacity());
  return {buffer_slot_, offset + padding};
}

void Transfers::add_deferred_put(const Request& put) {
  const SlotOffset source = allocate_buffer(put);
  std::memcpy(buffer_.data() + source.offset, put.local, put.size);
  std::vector<PendingRequest>& puts = final_puts_[put.peer];
  if (!puts.empty() && (last_sent_slots_[put.peer] != LPF_INVALID_MEMSLOT ||
                        put.remote_slot != puts.back().remote_slot ||
                        put.remote_offset < puts.back().remote_offset + puts.back().size)) {
    puts.clear();
  }
  // Nothing may throw after the record is written.
  if (puts.size() == puts.capacity()) puts.reserve(2 * puts.size() + 1);
  std::byte* record_address = append_put_record(put, wire::extended_record_size);
  encode_deferred_put(record_address, put, source.offset);
  puts.push_back({put, source, record_address});
  last_sent_slots_[put.peer] = LPF_INVALID_MEMSLOT;
}

void Transfers::add_buffered_get(const Request& get) {
  buffered_gets_.push_back({get, allocate_buffer(get)});
  const auto start = reinterpret_cast<std::uintptr_t>(get.local);
  buffered_gets_start_ = std::min(buffered_gets_start_, start);
  buffered_gets_end_ = std::max(buffered_gets_end_, start + get.size);
}

bool Transfers::must_buffer_eager_get(const Request& get) const {
  // Comparing with more would cost more than buffering.
  constexpr std::size_t max_compared_count = 16;
  const auto overlaps = [&](const Request& earlier) {
    return std::less()(get.local, earlier.local + earlier.size) &&
           std::less()(earlier.local, get.local + get.size);
  };
  return may_overlap_buffered_get(get) && (buffered_gets_.size() > max_compared_count ||
                                           std::ranges::any_of(buffered_gets_, overlaps));
}

void Transfers::add(const Request& request, bool is_buffered, const Registrations& registrations) {
  const bool is_put = request.opcode == wire::Opcode::put;
  if (is_put && request.size <= queue_.transport.limits.max_eager_size &&
      wire::fits_eager_offset(request.remote_offset)) {
    encode_eager_put(append_put_record(request, sizeof(wire::Word) + request.size), request);
  } else if (!is_put && queue_.is_eager(make_eager_get(request)) &&
             !must_buffer_eager_get(request)) {
    queue_.add(make_eager_get(request));
  } else if (!is_buffered && unbuffered_.size() < max_unbuffered_count_) {
    // The slot of a registered area keeps its memory registration across supersteps.
    unbuffered_.push_back(
        {request, registrations.find_containing_slot({request.local, request.size})});
  } else if (is_put) {
    add_deferred_put(request);
  } else {
    add_buffered_get(request);
  }
}

void Transfers::enqueue_first_phase() {
  for (auto& [peer, puts] : final_puts_) {
    if (last_sent_slots_[peer] != LPF_INVALID_MEMSLOT) puts.clear();
    for (const PendingRequest& put : puts)
      encode_deferred_put(put.record_address, put, pushed_by_origin);
  }
  for (const PendingRequest& get : buffered_gets_) queue_.add(get.to_message(get.local_end));
  for (PendingRequest& request : unbuffered_) {
    if (request.local_end.slot == LPF_INVALID_MEMSLOT) {
      lpf_memslot_t& slot = temporary_slots_.emplace_back(LPF_INVALID_MEMSLOT);
      request.local_end.slot = slot =
          queue_.slots.add(request.local, request.size, SlotKind::local);
    }
    queue_.add(request.to_message(request.local_end));
  }
}

void Transfers::finish_first_phase() {
  for (const PendingRequest& get : buffered_gets_)
    std::memcpy(get.local, buffer_.data() + get.local_end.offset, get.size);
  for (const SideChannel::ReceivedBlock& block : channel.get_received_blocks())
    apply_puts(block.source, channel.get_received_bytes(block));
}

void Transfers::apply_puts(Pid origin, Bytes records) {
  std::byte* base = nullptr;
  // 0 while there are deferred puts, which every later put must trim.
  std::size_t fast_path_size = 0;
  const auto load_slot = [&]() __attribute__((always_inline)) {
    const Slot* slot = queue_.slots.find(last_received_slots_[origin]);
    base = slot == nullptr ? nullptr : slot->base;
    fast_path_size = slot == nullptr || !deferred_puts_.empty() ? 0 : slot->size;
  };
  load_slot();
  wire::decode_records(
      origin, records, [&](const wire::Record& record) __attribute__((always_inline)) {
        if (record.opcode == wire::Opcode::put && record.offset + record.size <= fast_path_size)
            [[likely]]
          return copy_bytes(base + record.offset, record.payload, record.size);
        if (record.opcode == wire::Opcode::select_slot) {
          last_received_slots_[origin] = record.argument;
        } else {
          apply_slow_put(origin, record);
        }
        load_slot();
      });
}

[[gnu::noinline]] void Transfers::apply_slow_put(Pid origin, wire::Record put) {
  const auto [opcode, offset, size, argument, payload] = put;
  const Slot* slot = queue_.slots.find(last_received_slots_[origin]);
  if (slot == nullptr || !slot->contains_range(offset, size)) {
    raise_error("a put from process {} of {} bytes at offset {} exceeds the registered size {}",
                origin, size, offset, slot == nullptr ? 0 : slot->size);
  }
  std::byte* destination = slot->base + offset;
  if (opcode == wire::Opcode::put) {
    deferred_puts_.erase_range({destination, size});
    copy_bytes(destination, payload, size);
  } else if (argument == pushed_by_origin) {
    pushed_ranges_.emplace_back(destination, size);
  } else {
    deferred_puts_.insert(destination, {wire::Opcode::get, slot->handle, offset, origin,
                                        buffer_slot_, argument, size});
  }
}

void Transfers::start_second_phase() {
  for (const Bytes range : pushed_ranges_) deferred_puts_.erase_range(range);
  deferred_puts_.enqueue_gets(queue_);
  for (const auto& [peer, puts] : final_puts_) {
    for (const PendingRequest& put : puts) queue_.add(put.to_message(put.local_end));
  }
}

void Transfers::clear() noexcept {
  pushed_ranges_.clear();
  if (buffer_.size() == 0 && unbuffered_.empty() && deferred_puts_.empty()) return;
  for (const lpf_memslot_t handle : temporary_slots_) remove_slot(handle);
  temporary_slots_.clear();
  buffered_gets_.clear();
  buffered_gets_start_ = UINTPTR_MAX;
  buffered_gets_end_ = 0;
  final_puts_.clear();
  deferred_puts_.clear();
  unbuffered_.clear();
  buffer_.clear();
}

void Transfers::remove_slot(lpf_memslot_t handle) noexcept {
  if (Slot* slot = queue_.slots.find(handle)) queue_.slots.remove(*slot);
}

void Transfers::remove_slots() noexcept {
  clear();
  remove_slot(buffer_slot_);
  remove_slot(address_space_slot_);
}

}  // namespace lpf::bsplib
