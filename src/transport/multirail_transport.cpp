#include "transport/multirail_transport.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace lpf {
namespace {

/// Takes 10 us at 100 Gbit/s, which is several times the cost of one more request.
constexpr std::size_t min_stripe_size = 128 * kibibyte;

/// Set in the address of a descriptor whose key selects an entry of the key table.
constexpr std::uint64_t striped_flag = std::uint64_t{1} << 63;

/// Further ranges are not striped.
constexpr std::size_t key_table_size = 1024;

/// A rail without local operations may still have to serve a peer's.
constexpr unsigned polls_per_idle_rail_progress = 32;

bool is_striped(const TransferDescriptor& transfer) {
  return (transfer.remote.address & striped_flag) != 0;
}

}  // namespace

/// A key is an index plus a multiple of the size. It is never reused, so a cached entry is valid
/// as long as its key is.
struct MultirailTransport::KeyTable {
  std::array<StripeKeys, key_table_size> entries{};
  std::vector<std::uint64_t> free_keys;
};

struct MultirailTransport::SlotHandle final : MemoryHandle {
  SlotHandle(const MemoryRange& slot_range, std::shared_ptr<KeyTable> key_table)
      : MemoryHandle(slot_range), table(std::move(key_table)) {}
  ~SlotHandle() override {
    for (const std::uint64_t key : keys) table->free_keys.push_back(key + key_table_size);
  }

  static MemoryHandle* get_rail_handle(MemoryHandle* memory, unsigned rail) {
    return memory == nullptr ? nullptr : static_cast<SlotHandle*>(memory)->handles[rail].get();
  }

  /// By rail.
  std::vector<std::unique_ptr<MemoryHandle>> handles;
  /// A slot may outlive the transport.
  std::shared_ptr<KeyTable> table;
  std::vector<std::uint64_t> keys;
};

Transports MultirailTransport::combine_rails(Bootstrap& bootstrap, std::vector<Transports> rails,
                                             const std::vector<RailAssignment>& assignments) {
  const auto directory = std::make_shared<Directory>(Directory{assignments, {}});
  Transports transports;
  for (const std::string& blob : allgather_results(bootstrap, [&] {
         std::vector<RemoteDescriptor> key_tables;
         for (std::size_t thread = 0; thread < rails.front().size(); ++thread) {
           Transports thread_rails;
           for (Transports& rail : rails) thread_rails.push_back(std::move(rail[thread]));
           auto combined = std::make_unique<MultirailTransport>(std::move(thread_rails), directory);
           key_tables.push_back(combined->register_key_table());
           transports.push_back(std::move(combined));
         }
         return vector_to_bytes(key_tables);
       })) {
    for (const RemoteDescriptor& table : vector_from_bytes<RemoteDescriptor>(blob))
      directory->key_tables.push_back(table);
  }
  return transports;
}

MultirailTransport::MultirailTransport(Transports rails, std::shared_ptr<const Directory> directory)
    : Transport(rails.front()->pid, rails.front()->nprocs, rails.front()->limits),
      directory_(std::move(directory)),
      key_table_(std::make_shared<KeyTable>()),
      rails_(std::move(rails)) {
  for (std::size_t index = 0; index < key_table_size; ++index)
    key_table_->free_keys.push_back(key_table_size + index);
}

RemoteDescriptor MultirailTransport::register_key_table() {
  Transport& rail = *rails_[get_primary_rail(pid)];
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(key_table_->entries));
  key_table_handle_ = rail.register_memory({bytes, true, nullptr});
  return rail.get_remote_descriptor((pid + 1) % nprocs, key_table_handle_.get(), bytes,
                                    Access::read);
}

Transport& MultirailTransport::get_awaited_rail(Pid peer) const {
  if (peer != no_peer) return *rails_[get_route(peer)];
  return *rails_[busy_rails_ != 0 ? std::countr_zero(busy_rails_) : get_primary_rail(pid)];
}

PollResult MultirailTransport::poll(Pid peer, Fragment& fragment) {
  const unsigned route = get_route(peer);
  const bool must_progress_all = ++poll_count_ % polls_per_idle_rail_progress == 0;
  progress_rails((must_progress_all ? ~RailMask{0} : busy_rails_) & ~(RailMask{1} << route));
  return rails_[route]->poll(peer, fragment);
}

bool MultirailTransport::progress_rails(RailMask mask) {
  for (unsigned rail = 0; rail < rails_.size(); ++rail) {
    const RailMask bit = RailMask{1} << rail;
    if ((mask & bit) == 0) continue;
    busy_rails_ = rails_[rail]->progress() ? busy_rails_ | bit : busy_rails_ & ~bit;
  }
  for (auto next = pending_rmas_.begin(); next != pending_rmas_.end();) {
    const auto rma = next++;
    if (rma->waiting_transfers != nullptr) try_start_stripes(*rma);
    if (rma->waiting_transfers != nullptr || !rma->completion.is_done()) continue;
    rma->user_completion->finish_operation();
    free_rmas_.splice(free_rmas_.begin(), pending_rmas_, rma);
  }
  return busy_rails_ != 0 || !pending_rmas_.empty();
}

bool MultirailTransport::poll_libraries() {
  bool needs_polling = false;
  for (const auto& rail : rails_) needs_polling |= rail->poll_libraries();
  return needs_polling;
}

std::unique_ptr<MemoryHandle> MultirailTransport::register_memory(const MemoryRange& range) {
  auto slot = std::make_unique<SlotHandle>(range, key_table_);
  for (const auto& rail : rails_) {
    if (!slot->handles.emplace_back(rail->register_memory(range))) return nullptr;
  }
  return slot;
}

RemoteDescriptor MultirailTransport::get_remote_descriptor(Pid peer, MemoryHandle* memory,
                                                           Bytes part, Access access) {
  // A GPU is local to few devices, and the others reach it slowly if at all.
  if (part.size() >= 2 * min_stripe_size && memory != nullptr && memory->range.device == nullptr &&
      directory_->assignments[pid].count > 1 && directory_->key_tables[pid].is_rma_accessible()) {
    const RemoteDescriptor striped =
        get_striped_descriptor(peer, static_cast<SlotHandle&>(*memory), part, access);
    if (striped.is_rma_accessible()) return striped;
  }
  const unsigned route = get_route(peer);
  return rails_[route]->get_remote_descriptor(peer, SlotHandle::get_rail_handle(memory, route),
                                              part, access);
}

RemoteDescriptor MultirailTransport::get_striped_descriptor(Pid peer, SlotHandle& slot, Bytes part,
                                                            Access access) {
  const auto& [rails, count] = directory_->assignments[pid];
  const std::uint64_t address = RemoteDescriptor::from_pointer(part.data()).address;
  StripeKeys stripes{};
  for (unsigned stripe = 0; stripe < count; ++stripe) {
    const unsigned rail = rails[stripe];
    stripes[stripe] =
        rails_[rail]->get_remote_descriptor(peer, slot.handles[rail].get(), part, access);
    if (!stripes[stripe].is_rma_accessible()) return {};
    stripes[stripe].address -= address;
  }
  auto& [entries, free_keys] = *key_table_;
  for (const std::uint64_t key : slot.keys) {
    if (key_table_->entries[key % key_table_size] == stripes) return {address | striped_flag, key};
  }
  if (free_keys.empty()) return {};
  const std::uint64_t key = slot.keys.emplace_back(free_keys.back());
  free_keys.pop_back();
  entries[key % key_table_size] = stripes;
  return {address | striped_flag, key};
}

const MultirailTransport::StripeKeys* MultirailTransport::find_keys(Pid peer, std::uint64_t key) {
  const std::size_t index = key % key_table_size;
  CachedKeys& cached = cached_keys_[{peer, index}];
  if (cached.completion.is_done() && std::exchange(cached.key, key) != key) {
    const RemoteDescriptor& table = directory_->key_tables[peer];
    cached.read = {nullptr,
                   reinterpret_cast<std::byte*>(&cached.stripes),
                   sizeof(StripeKeys),
                   nullptr,
                   {table.address + index * sizeof(StripeKeys), table.key}};
    activate_rail(get_primary_rail(peer))
        .start_rma(peer, Direction::inbound, &cached.read, cached.completion);
  }
  return cached.completion.is_done() ? &cached.stripes : nullptr;
}

void MultirailTransport::start_rma(Pid peer, Direction direction,
                                   const TransferDescriptor* transfers, Completion& completion) {
  if (transfers == nullptr) return;
  if (free_rmas_.empty()) free_rmas_.emplace_back();
  pending_rmas_.splice(pending_rmas_.end(), free_rmas_, free_rmas_.begin());
  PendingRma& rma = pending_rmas_.back();
  rma.peer = peer;
  rma.direction = direction;
  rma.waiting_transfers = transfers;
  rma.user_completion = &completion;
  completion.add_operation();
  try_start_stripes(rma);
}

void MultirailTransport::try_start_stripes(PendingRma& rma) {
  bool has_keys = true;
  std::size_t max_count = 0;
  for (const auto* each = rma.waiting_transfers; each != nullptr; each = each->next) {
    if (is_striped(*each)) has_keys &= find_keys(rma.peer, each->remote.key) != nullptr;
    max_count += is_striped(*each) ? max_stripe_count : 1;
  }
  if (!has_keys) return;
  rma.stripes.clear();
  rma.stripes.reserve(max_count);
  // By rail: the first and the last transfer of its list.
  std::array<std::pair<TransferDescriptor*, TransferDescriptor*>, max_network_devices> lists{};
  const auto append_stripe = [&](unsigned rail, TransferDescriptor stripe) {
    stripe.next = nullptr;
    stripe.memory = SlotHandle::get_rail_handle(stripe.memory, rail);
    auto& [first, last] = lists[rail];
    TransferDescriptor*& link = first == nullptr ? first : last->next;
    last = link = &rma.stripes.emplace_back(stripe);
  };
  const auto& [rails, rail_count] = directory_->assignments[rma.peer];
  for (TransferCursor cursor(std::exchange(rma.waiting_transfers, nullptr)); !cursor.is_at_end();) {
    const TransferDescriptor& transfer = cursor.get_transfer();
    if (!is_striped(transfer)) {
      append_stripe(get_route(rma.peer), cursor.take_chunk(transfer.size));
      continue;
    }
    const StripeKeys& keys = *find_keys(rma.peer, transfer.remote.key);
    const auto count = std::clamp<std::size_t>(transfer.size / min_stripe_size, 1, rail_count);
    const std::size_t stripe_size = (transfer.size / count / cache_line + 1) * cache_line;
    for (std::size_t index = 0; index < count; ++index) {
      TransferDescriptor stripe = cursor.take_chunk(stripe_size);
      stripe.remote = {keys[index].address + stripe.remote.address - striped_flag, keys[index].key};
      append_stripe(rails[index], stripe);
    }
  }
  for (unsigned rail = 0; rail < rails_.size(); ++rail) {
    if (lists[rail].first != nullptr)
      activate_rail(rail).start_rma(rma.peer, rma.direction, lists[rail].first, rma.completion);
  }
}

}  // namespace lpf
