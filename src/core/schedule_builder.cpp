#include "core/schedule_builder.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

#include "core/device_staging.hpp"
#include "support/disjoint_ranges.hpp"

namespace lpf {

/// Asks for bytes of a slot.
struct ScheduleBuilder::Request {
  lpf_memslot_t slot;
  std::size_t offset;
  std::size_t size : 61;
  /// The get is only validated, since other requests cover what is not overwritten of it.
  std::size_t is_check : 1 = 0;
  /// The offset of a DestinationOffer follows, and then, for another slot than the last, the rest.
  std::size_t has_offer : 1 = 0;
  std::size_t starts_slot : 1 = 0;
};

struct ScheduleBuilder::DestinationOffer {
  std::size_t offset;
  SlotOffer slot;
  DirectCopies::EventOffer ready_event;
};

namespace {

using Write = ScheduleBuilder::Write;

struct Put {
  lpf_memslot_t source_slot;
  std::size_t source_offset;
  lpf_memslot_t destination_slot;
  std::size_t destination_offset;
  std::size_t size;
};

/// For `count` consecutive requests that are not checks. If any is direct, the offer of the done
/// events follows the last route.
struct Route {
  enum Kind : std::uint32_t { packed, mapped, rma, two_sided, direct } kind;
  std::uint32_t count;
  /// Of offset 0 of the requests' slot.
  RemoteDescriptor base;
};

/// Reading in place saves a copy, and costs a FIN. It is faster from this many bytes for one reader
/// on.
constexpr std::size_t min_mapped_size = 4 * kibibyte;

/// A shorter range is read in place only if the requested bytes fill half of their span, so that no
/// more than twice as many cache lines move as when they are packed.
constexpr std::size_t min_sparse_mapped_size = 2 * cache_line;

/// Between two GPUs of a process each direct copy is a call of the runtime. So of many messages,
/// the short ones are packed.
constexpr std::size_t max_peer_copy_count = 16;
constexpr std::size_t min_peer_copy_size = 64 * kibibyte;

std::uintptr_t get_address(const std::byte* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Whether a test in linear time shows that no two overlap.
bool are_disjoint(const std::vector<Write>& writes) {
  const auto get_range = [](const Write& write) { return Bytes(write.destination, write.size); };
  std::vector<std::uint64_t> bitmap;
  return is_disjoint_fast(writes, get_range, bitmap);
}

void merge_adjacent(std::vector<Write>& writes) {
  if (writes.empty()) return;
  auto last = writes.begin();
  for (const Write& write : std::span(writes).subspan(1)) {
    if (write.destination == last->destination + last->size &&
        write.source_offset == last->source_offset + last->size && write.source == last->source &&
        write.source_slot == last->source_slot &&
        write.destination_slot == last->destination_slot) {
      last->size += write.size;
    } else {
      *++last = write;
    }
  }
  writes.erase(last + 1, writes.end());
}

void link_transfers(std::vector<TransferDescriptor>& transfers) {
  for (std::size_t index = 1; index < transfers.size(); ++index)
    transfers[index - 1].next = &transfers[index];
}

template <typename Item, typename Visit>
void for_each_item(Bytes bytes, Visit&& visit) {
  for (const std::byte* cursor = bytes.data(); cursor != bytes.data() + bytes.size();)
    visit(read_unaligned<Item>(cursor));
}

}  // namespace

void resolve_overlaps(std::vector<Write>& writes) {
  std::vector<std::size_t> order(writes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto get_start = [&](std::size_t index) { return get_address(writes[index].destination); };
  const auto get_end = [&](std::size_t index) { return get_start(index) + writes[index].size; };
  std::ranges::sort(order, {}, get_start);
  std::vector<Write> pieces;
  // The writes that start at or before `position`, the latest first.
  std::priority_queue<std::size_t> candidates;
  std::uintptr_t position = 0;
  for (auto next = order.begin(); next != order.end() || !candidates.empty();) {
    if (candidates.empty()) position = get_start(*next);
    while (next != order.end() && get_start(*next) == position) candidates.push(*next++);
    const std::size_t winner = candidates.top();
    const std::uintptr_t end =
        std::min(get_end(winner), next != order.end() ? get_start(*next) : UINTPTR_MAX);
    Write& piece = pieces.emplace_back(writes[winner]);
    piece.destination += position - get_start(winner);
    piece.source_offset += position - get_start(winner);
    piece.size = end - position;
    position = end;
    while (!candidates.empty() && get_end(candidates.top()) <= position) candidates.pop();
  }
  writes = std::move(pieces);
}

ScheduleBuilder::ScheduleBuilder(MessageQueue& program_queue, const Exchange& exchange,
                                 std::vector<Message> messages, AccessVisitor visit_access)
    : exchange_queue(program_queue.transport, exchange.get_max_relay_size(),
                     exchange.get_relay_packet_count()),
      queue_(program_queue),
      pid_(queue_.transport.pid),
      messages_(std::move(messages)),
      visit_access_(std::move(visit_access)),
      channel_(exchange_queue, {'P' << 8 | 'c', wire::SideChannelId::metadata}) {
  schedule.message_count = messages_.size();
  if (exchange.get_relay_packet_count() == 0) return;
  // Relaying must not run out of memory. Each of the two arenas takes its block when it is reset.
  exchange_queue.resize(1);
  exchange_queue.end_superstep();
}

void ScheduleBuilder::run_step(unsigned index) {
  if (channel_.has_overflowed()) throw std::bad_alloc();
  exchange_queue.end_superstep();
  if (index == 0) send_puts();
  if (index == 1) request_reads();
  if (index == 2) select_routes();
  if (index == exchange_count) return finish_schedule();
  channel_.append_to_send_buffers();
}

Slot& ScheduleBuilder::access_slot(Access access, lpf_memslot_t handle, std::size_t offset,
                                   std::size_t size, const char* call, Pid origin) {
  Slot* slot = queue_.slots.find(handle);
  if (slot != nullptr && slot->inbox_end != nullptr)
    raise_error("an {} from process {} refers to slot {}, a BSMP buffer", call, origin, handle);
  if (slot == nullptr || !slot->contains_range(offset, size))
    raise_error("{}", queue_.slots.format_remote_error(call, origin, handle, offset, size));
  if (schedule.slots.empty() || schedule.slots.back() != handle) schedule.slots.push_back(handle);
  if (visit_access_) visit_access_(access, {slot->base + offset, size});
  return *slot;
}

std::byte* ScheduleBuilder::get_host_address(Direction direction, const Slot& slot,
                                             std::byte* address, std::size_t size) {
  schedule.has_host_messages = true;
  if (slot.device == no_device) return address;
  if (!schedule.mirror) schedule.mirror = std::make_unique<DeviceMirror>(queue_.devices->streams);
  return schedule.mirror->add_range(direction, slot.device, address, size);
}

DirectCopies* ScheduleBuilder::find_direct_copies(const Slot& slot) {
  if (slot.device == no_device) return nullptr;
  if (!direct_copies_) direct_copies_ = std::make_shared<DirectCopies>(queue_, slot.device);
  return direct_copies_->device == slot.device ? direct_copies_.get() : nullptr;
}

bool ScheduleBuilder::try_add_direct_copy(Pid reader, const Request& request,
                                          const DestinationOffer& offer,
                                          std::size_t request_count) {
  const Slot& source = *queue_.slots.find(request.slot);
  DirectCopies* copies = find_direct_copies(source);
  if (copies == nullptr) return false;
  const auto [base, device] = copies->map_destination(reader, offer.slot);
  if (base == nullptr || (device != source.device && request_count > max_peer_copy_count &&
                          request.size < min_peer_copy_size))
    return false;
  copies->add_copy(
      reader,
      {{base + offer.offset, source.base + request.offset, request.size}, device, source.device});
  // Its mapping ends with it.
  if (SlotTable::is_global(offer.slot.slot) && schedule.slots.back() != offer.slot.slot)
    schedule.slots.push_back(offer.slot.slot);
  if (reader != pid_ && !std::exchange(schedule.peers[reader].has_direct_copies, true))
    copies->add_target(reader, offer.ready_event);
  return true;
}

void ScheduleBuilder::send_puts() {
  for (const auto& [opcode, local_slot, local_offset, peer, remote_slot, remote_offset, size] :
       messages_) {
    if (opcode == wire::Opcode::get) continue;
    access_slot(Access::read, local_slot, local_offset, size, "lpf_put", pid_);
    send_item(peer, Put{local_slot, local_offset, remote_slot, remote_offset, size});
  }
}

void ScheduleBuilder::request_reads() {
  // In the order in which a superstep applies eager messages.
  writes_.reserve(channel_.get_received_bytes().size() / sizeof(Put) +
                  std::ranges::count(messages_, wire::Opcode::get, &Message::opcode));
  for (const SideChannel::ReceivedBlock& block : channel_.get_received_blocks()) {
    for_each_item<Put>(channel_.get_received_bytes(block), [&](const Put& put) {
      const Slot& slot = access_slot(Access::write, put.destination_slot, put.destination_offset,
                                     put.size, "lpf_put", block.source);
      writes_.push_back({slot.base + put.destination_offset, put.size, slot.handle, put.source_slot,
                         put.source_offset, block.source});
    });
  }
  for (const Message& get : messages_) {
    if (!get.is_get()) continue;
    const Slot& slot =
        access_slot(Access::write, get.local_slot, get.local_offset, get.size, "lpf_get", pid_);
    writes_.push_back({slot.base + get.local_offset, get.size, slot.handle, get.remote_slot,
                       get.remote_offset, get.peer});
  }
  if (!are_disjoint(writes_)) {
    for (const Message& get : messages_) {
      if (get.is_get())
        send_item(get.peer, Request{get.remote_slot, get.remote_offset, get.size, 1});
    }
    resolve_overlaps(writes_);
  }
  messages_ = {};
  if (!std::ranges::is_sorted(writes_, {}, &Write::source))
    std::ranges::stable_sort(writes_, {}, &Write::source);
  merge_adjacent(writes_);
  send_requests();
}

void ScheduleBuilder::send_requests() {
  // The source and the destination slot of the last offer.
  std::pair<Pid, lpf_memslot_t> last_offered{no_peer, 0};
  for (const Write& write : writes_) {
    Request request{write.source_slot, write.source_offset, write.size};
    const Slot& slot = *queue_.slots.find(write.destination_slot);
    DirectCopies* copies = find_direct_copies(slot);
    const SlotOffer offer =
        copies != nullptr ? describe_unnamed_slot(queue_, slot, get_locality(queue_, write.source))
                          : SlotOffer{};
    if (offer.is_exported == 0) {
      send_item(write.source, request);
      continue;
    }
    const std::pair offered(write.source, slot.handle);
    request.has_offer = 1;
    request.starts_slot = std::exchange(last_offered, offered) != offered ? 1 : 0;
    send_item(write.source, request);
    send_item(write.source, static_cast<std::size_t>(write.destination - slot.base));
    if (request.starts_slot == 0) continue;
    send_item(write.source, offer);
    send_item(write.source, copies->describe_ready_event(write.source));
  }
}

/// Calls `visit(request, offer)`; `offer` is valid if the request has one.
template <typename Visit>
void ScheduleBuilder::for_each_request(Bytes bytes, Visit&& visit) {
  DestinationOffer offer{};
  for (const std::byte* cursor = bytes.data(); cursor != bytes.data() + bytes.size();) {
    const auto request = read_unaligned<Request>(cursor);
    if (request.has_offer != 0) offer.offset = read_unaligned<std::size_t>(cursor);
    if (request.starts_slot != 0) {
      offer.slot = read_unaligned<SlotOffer>(cursor);
      offer.ready_event = read_unaligned<DirectCopies::EventOffer>(cursor);
    }
    visit(request, offer);
  }
}

void ScheduleBuilder::select_routes() {
  for (const SideChannel::ReceivedBlock& block : channel_.get_received_blocks())
    select_routes(block.source, channel_.get_received_bytes(block));
}

RemoteDescriptor ScheduleBuilder::get_remote_descriptor(Pid reader, Slot& slot, Bytes part) {
  MemoryHandle* memory = nullptr;
  if (slot.device == no_device && SlotTable::is_global(slot.handle)) {
    memory = queue_.get_memory_handle(slot, reader);
  } else if (slot.device == no_device) {
    // The registration of a local slot gives peers no access.
    auto& registration = schedule.registrations[slot.handle];
    if (!registration)
      registration = queue_.transport.register_memory({{slot.base, slot.size}, true, nullptr});
    memory = registration.get();
  }
  return queue_.transport.get_remote_descriptor(reader, memory, part, Access::read);
}

void ScheduleBuilder::select_routes(Pid reader, Bytes request_bytes) {
  std::size_t request_count = 0;
  std::size_t total_size = 0;
  std::uintptr_t min_address = UINTPTR_MAX;
  std::uintptr_t max_address = 0;
  for_each_request(request_bytes, [&](const Request& request, const DestinationOffer& /*offer*/) {
    // The puts have been checked at their origin.
    const Slot& slot =
        access_slot(Access::read, request.slot, request.offset, request.size, "lpf_get", reader);
    if (request.is_check != 0) return;
    ++request_count;
    total_size += request.size;
    min_address = std::min(min_address, get_address(slot.base) + request.offset);
    max_address = std::max(max_address, get_address(slot.base) + request.offset + request.size);
  });
  if (total_size == 0) return;
  schedule.sent_size += total_size;
  PeerSchedule* peer = reader == pid_ ? nullptr : &schedule.peers[reader];
  if (peer != nullptr) peer->sent_size = total_size;
  const bool is_dense = max_address - min_address <= 2 * total_size;
  const bool is_in_same_process = queue_.is_in_same_process(reader);
  const bool is_mapped = queue_.is_mapped(reader) && total_size >= min_mapped_size;
  const std::size_t eager_threshold = queue_.get_unmapped_eager_threshold(reader);

  Route pending_route{};
  const auto append_route = [&](const Route& route) {
    if (pending_route.kind == route.kind && pending_route.base == route.base &&
        pending_route.count < UINT32_MAX) {
      ++pending_route.count;
    } else if (const Route previous = std::exchange(pending_route, route); previous.count > 0) {
      send_item(reader, previous);
    }
  };
  for_each_request(request_bytes, [&](const Request& request, const DestinationOffer& offer) {
    if (request.is_check != 0) return;
    if (request.has_offer != 0 && try_add_direct_copy(reader, request, offer, request_count))
      return append_route({Route::direct, 1, {}});
    Slot& slot = *queue_.slots.find(request.slot);
    const std::size_t size = request.size;
    std::byte* source =
        get_host_address(Direction::outbound, slot, slot.base + request.offset, size);
    const bool is_readable =
        is_mapped && (is_in_same_process || queue_.heap->contains_range({source, size}));
    Route route{Route::packed, 1, {}};
    if (peer == nullptr || (is_readable && (is_dense || size >= min_sparse_mapped_size))) {
      route = {Route::mapped, 1, RemoteDescriptor::from_pointer(source)};
    } else if (size > eager_threshold && !is_in_same_process) {
      route.base = get_remote_descriptor(reader, slot, {source, size});
      route.kind = route.base.is_rma_accessible() ? Route::rma : Route::two_sided;
    }
    if (route.kind == Route::packed) {
      peer->outbound.append_range(source, size);
    } else if (route.kind == Route::two_sided) {
      peer->sends.push_back({nullptr, source, size, nullptr, {}});
    } else {
      route.base.address -= request.offset;
      if (peer != nullptr) peer->expects_fin = true;
    }
    append_route(route);
  });
  send_item(reader, pending_route);
  if (peer != nullptr && peer->has_direct_copies)
    send_item(reader, direct_copies_->describe_done_events(reader));
}

void ScheduleBuilder::add_inbound(std::span<const Write> writes, Bytes routes) {
  const Pid source = writes.front().source;
  PeerSchedule* peer = source == pid_ ? nullptr : &schedule.peers[source];
  std::vector<CopyList::Copy> mapped_reads;
  const std::byte* cursor = routes.data();
  while (!writes.empty()) {
    const auto route = read_unaligned<Route>(cursor);
    for (const Write& write : writes.first(route.count)) {
      const std::size_t size = write.size;
      schedule.received_size += size;
      if (route.kind == Route::direct) continue;
      Slot& slot = *queue_.slots.find(write.destination_slot);
      std::byte* destination = get_host_address(Direction::inbound, slot, write.destination, size);
      std::uintptr_t address = route.base.address + write.source_offset;
      if (route.kind == Route::mapped) {
        if (peer != nullptr)
          address = get_address(queue_.transport.map_remote_range(source, address, size));
        if (mapped_reads.empty()) mapped_reads.reserve(writes.size());
        mapped_reads.push_back({get_address(destination), address, size});
      } else if (route.kind == Route::packed) {
        peer->inbound.append_range(destination, size);
      } else if (route.kind == Route::two_sided) {
        peer->receives.push_back({nullptr, destination, size, nullptr, {}});
      } else {
        MemoryHandle* memory =
            slot.device == no_device ? queue_.get_memory_handle(slot, source) : nullptr;
        peer->rma_reads.push_back({nullptr, destination, size, memory, {address, route.base.key}});
      }
    }
    writes = writes.subspan(route.count);
  }
  if (peer != nullptr && cursor != routes.data() + routes.size()) {
    direct_copies_->add_source(source, read_unaligned<DirectCopies::DoneOffer>(cursor));
    peer->expects_fin = true;
  }
  // Another CPU's cache lines are best fetched in order.
  if (peer != nullptr && !std::ranges::is_sorted(mapped_reads, {}, &CopyList::Copy::from))
    std::ranges::sort(mapped_reads, {}, &CopyList::Copy::from);
  (peer == nullptr ? schedule.local_copies : peer->mapped_reads) =
      CopyList(std::move(mapped_reads));
}

void ScheduleBuilder::finish_schedule() {
  for (const SideChannel::ReceivedBlock& block : channel_.get_received_blocks()) {
    add_inbound({std::ranges::lower_bound(writes_, block.source, {}, &Write::source),
                 std::ranges::upper_bound(writes_, block.source, {}, &Write::source)},
                channel_.get_received_bytes(block));
  }
  const std::size_t max_fragment_size = queue_.transport.limits.max_fragment_size;
  for (auto& [pid, peer] : schedule.peers) {
    peer.is_mapped = queue_.is_mapped(pid);
    peer.outbound.compile_fragments(Direction::outbound, max_fragment_size, 2, queue_.heap);
    peer.inbound.compile_fragments(Direction::inbound, max_fragment_size, 1, nullptr);
    for (auto* transfers : {&peer.rma_reads, &peer.sends, &peer.receives})
      link_transfers(*transfers);
  }
  if (direct_copies_ && direct_copies_->upload_copies()) schedule.direct_copies = direct_copies_;
  std::ranges::sort(schedule.slots);
  schedule.slots.erase(std::unique(schedule.slots.begin(), schedule.slots.end()),
                       schedule.slots.end());
  schedule.slots.shrink_to_fit();
}

}  // namespace lpf
