#include "engines/ibverbs/connection.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "support/clock.hpp"
#include "support/signals.hpp"

namespace lpf::verbs {
namespace {

constexpr std::size_t max_request_size = 1024 * mebibyte;
constexpr int max_outstanding_reads = 16;
constexpr std::uint8_t hop_limit = 64;

// A request fails after 7 attempts of 4.096 us * 2^18, which is 7.5 s. Soft-RoCE takes a retry
// count of 7 as unlimited.
constexpr std::uint8_t ack_timeout_exponent = 18;
constexpr std::uint8_t retry_count = 6;

// A peer that has no receive posted is only slow: retry every 0.64 ms, without limit.
constexpr std::uint8_t min_rnr_timer = 12;
constexpr std::uint8_t rnr_retry_count = 7;

// On RoCE the kernel waits 1 s for an ARP reply, which a large job's first exchange may lose. The
// delay doubles with each attempt; all of them take half a minute.
constexpr unsigned max_connect_attempt_count = 8;
constexpr std::chrono::milliseconds first_connect_delay{200};

// A transition to RTR that takes longer continues in the background. The wait limits a process to
// about 100 such threads.
constexpr std::chrono::milliseconds max_rtr_wait_time{10};

// The immediate data of a ring write is `size << credit_bits | credit_count`.
constexpr unsigned credit_bits = 12;
constexpr std::size_t bytes_per_credit = 256;
static_assert(BufferConfig::max_ring_size < 1U << (32 - credit_bits) &&
              BufferConfig::max_ring_size / bytes_per_credit < 1U << credit_bits);

std::uint32_t get_max_dest_rd_atomic(const Port& port) {
  return std::min(port.device_attributes.max_qp_rd_atom, max_outstanding_reads);
}

bool is_grh_required(const Port& port) {
  return (port.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
}

ibv_ah_attr make_ah_attr(const PortSelection& local, const ConnectMessage& remote) {
  ibv_ah_attr path{};
  path.dlid = remote.lid;
  path.port_num = local.port.number;
  path.sl = local.service_level;
  if (local.gid.type != GidType::infiniband || is_grh_required(local.port) ||
      remote.is_grh_required != 0 ||
      remote.gid.global.subnet_prefix != local.gid.value.global.subnet_prefix) {
    path.is_global = 1;
    path.grh.dgid = remote.gid;
    path.grh.sgid_index = local.gid.index;
    path.grh.hop_limit = hop_limit;
    path.grh.traffic_class = local.traffic_class;
  }
  return path;
}

}  // namespace

Connection::Connection(const Device& device, const BufferConfig& config,
                       CompletionQueuePool& completion_queues, BounceBufferPool& bounce_buffers,
                       Pid peer)
    : device_(device),
      bounce_buffers_(bounce_buffers),
      peer_(peer),
      ring_size_(config.ring_size),
      rings_(device, 2 * ring_size_, config),
      // Late packets for an earlier queue pair with the same number should be out of sequence.
      psn_(get_steady_nanoseconds() & 0xffffff),
      max_message_size_(
          std::min<std::size_t>(device.selection.port.attributes.max_msg_sz, max_request_size)) {
  create_queue_pair(completion_queues);
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = device.selection.port.number;
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  attributes.pkey_index = device.selection.partition.pkey_index;
  check_transition(
      try_modify_queue_pair(attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  missing_receive_count_ = queue_depth_;
  post_receives();
}

void Connection::create_queue_pair(CompletionQueuePool& completion_queues) {
  const auto [completion_queue, max_depth] = completion_queues.reserve_entries();
  // No query gives the limit on inline data, and drivers overstate the other limits.
  for (queue_depth_ = max_depth;; queue_depth_ /= 2) {
    for (const unsigned inline_size : {128, 32, 0}) {
      ibv_qp_init_attr attributes{};
      attributes.send_cq = attributes.recv_cq = completion_queue;
      attributes.cap = {queue_depth_, queue_depth_, 1, 1, inline_size};
      attributes.qp_type = IBV_QPT_RC;
      queue_pair_.reset(ibv_create_qp(device_.domain.get(), &attributes));
      max_inline_size_ = inline_size;
      if (queue_pair_) return;
    }
    if (queue_depth_ / 2 < min_queue_depth) {
      raise_error("cannot create a queue pair of depth {} on {} for process {}: {}", queue_depth_,
                  device_.selection.port.name, peer_, format_memlock_error());
    }
  }
}

int Connection::try_modify_queue_pair(ibv_qp_attr& attributes, int mask) {
  return ibv_modify_qp(queue_pair_.get(), &attributes, IBV_QP_STATE | mask);
}

void Connection::check_transition(int error) const {
  if (error == 0) return;
  raise_error("cannot connect to process {} at {} from {}: ibv_modify_qp failed: {}", peer_,
              to_string(remote_.gid), to_string(device_.selection), format_errno(error));
}

ConnectMessage Connection::make_connect_message(Pid source, bool is_reply) {
  has_sent_request_ = has_sent_request_ || !is_reply;
  const Port& port = device_.selection.port;
  return {.source = source,
          .is_reply = is_reply ? 1U : 0U,
          .gid = device_.selection.gid.value,
          .lid = port.attributes.lid,
          .is_grh_required = is_grh_required(port) ? 1U : 0U,
          .qp_num = queue_pair_->qp_num,
          .psn = psn_,
          .max_message_size = port.attributes.max_msg_sz,
          .max_dest_rd_atomic = get_max_dest_rd_atomic(port),
          .mtu = device_.selection.mtu,
          .ring = {reinterpret_cast<std::uintptr_t>(get_receive_ring()), rings_.region->rkey}};
}

bool Connection::try_handle_connect_message(const ConnectMessage& message) {
  remote_ = message;
  flush_read_.remote = message.ring;
  // If both processes have sent a request, each gets a request and a reply.
  is_connected_ = is_connected_ || try_connect_queue_pair();
  if (!is_connected_ || message.is_reply == 0) return is_connected_;
  is_peer_ready_ = true;
  // A peer that has sent no request gets no reply. The first write shows it that this end is ready.
  add_ring_write();
  post_requests();
  return true;
}

void Connection::start_rtr_transition() {
  const PortSelection& local = device_.selection;
  ibv_qp_attr rtr{};
  rtr.qp_state = IBV_QPS_RTR;
  rtr.ah_attr = make_ah_attr(local, remote_);
  rtr.path_mtu = std::min(local.mtu, remote_.mtu);
  rtr.dest_qp_num = remote_.qp_num;
  rtr.rq_psn = remote_.psn;
  rtr.max_dest_rd_atomic = get_max_dest_rd_atomic(local.port);
  rtr.min_rnr_timer = min_rnr_timer;
  // The new thread inherits the mask.
  const sigset_t caller_mask = block_all_signals();
  const ScopeExit restore_mask([&] { pthread_sigmask(SIG_SETMASK, &caller_mask, nullptr); });
  // RoCE's wait for an ARP reply would stall all other connections and rails of the calling thread.
  const std::launch policy = local.gid.type == GidType::infiniband
                                 ? std::launch::deferred
                                 : std::launch::deferred | std::launch::async;
  rtr_result_ = std::async(policy, [this, rtr]() mutable {
    return try_modify_queue_pair(rtr, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                          IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                          IBV_QP_MIN_RNR_TIMER);
  });
  rtr_result_.wait_for(max_rtr_wait_time);
}

bool Connection::try_connect_queue_pair() {
  if (Clock::now() < next_connect_time_) return false;
  if (!rtr_result_.valid()) start_rtr_transition();
  // The status is `deferred` if there is no thread; get() then makes the call.
  if (rtr_result_.wait_for(Clock::duration::zero()) == std::future_status::timeout) return false;
  const int error = rtr_result_.get();
  if (error == ETIMEDOUT && ++connect_attempt_count_ < max_connect_attempt_count) {
    next_connect_time_ = Clock::now() + first_connect_delay * (1 << (connect_attempt_count_ - 1));
    return false;
  }
  check_transition(error);
  const PortSelection& local = device_.selection;
  max_message_size_ = std::min<std::size_t>(max_message_size_, remote_.max_message_size);

  ibv_qp_attr rts{};
  rts.qp_state = IBV_QPS_RTS;
  rts.sq_psn = psn_;
  rts.timeout = ack_timeout_exponent;
  rts.retry_cnt = retry_count;
  rts.rnr_retry = rnr_retry_count;
  rts.max_rd_atomic = std::min<std::uint32_t>(local.port.device_attributes.max_qp_init_rd_atom,
                                              remote_.max_dest_rd_atomic);
  check_transition(try_modify_queue_pair(rts, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                                  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
  return true;
}

void Connection::post_receives() {
  // A write with immediate data consumes a receive request, but needs no buffer.
  std::array<ibv_recv_wr, 16> requests{};
  while (missing_receive_count_ > 0) {
    const unsigned count = std::min<unsigned>(missing_receive_count_, requests.size());
    for (unsigned index = 0; index < count; ++index) {
      requests[index].wr_id = std::uint64_t{peer_} << 32;
      requests[index].next = index + 1 < count ? &requests[index + 1] : nullptr;
    }
    ibv_recv_wr* bad_request = nullptr;
    check_status(ibv_post_recv(queue_pair_.get(), requests.data(), &bad_request), "ibv_post_recv");
    missing_receive_count_ -= count;
  }
}

void Connection::finish_send_when_posted(Completion& completion) {
  if (posted_index_ == published_index_) return completion.finish_operation();
  unposted_sends_.emplace_back(published_index_, &completion);
}

void Connection::enqueue_rma(Direction direction, const TransferDescriptor* transfers,
                             Completion& completion) {
  if (transfers == nullptr) return;
  pending_rmas_.push_back({direction, TransferCursor(transfers), &completion});
  completion.add_operation();
  // An acknowledged write may still be between the peer's device and its memory. A read on the same
  // queue pair cannot overtake it.
  if (direction == Direction::outbound && device_.must_flush_writes)
    enqueue_rma(Direction::inbound, &flush_read_, completion);
}

bool Connection::progress() {
  while (needs_ring_write() && has_capacity()) add_ring_write();
  while (!pending_rmas_.empty() && has_capacity() && try_add_rma_chunk(pending_rmas_.front())) {
    if (pending_rmas_.front().transfers.is_at_end()) pending_rmas_.erase(pending_rmas_.begin());
  }
  post_requests();
  while (!unposted_sends_.empty() && unposted_sends_.front().first <= posted_index_) {
    unposted_sends_.front().second->finish_operation();
    unposted_sends_.erase(unposted_sends_.begin());
  }
  return needs_ring_write() || !pending_rmas_.empty() || completed_id_ < last_rma_id_;
}

bool Connection::needs_ring_write() const {
  // Credits are piggybacked on data until half a ring is unreturned. RingChannel delays less than
  // a quarter more, so the peer has capacity whenever the ring is drained.
  return posted_index_ != published_index_ || consumed_index_ - returned_index_ >= ring_size_ / 2;
}

void Connection::add_ring_write() {
  const std::size_t offset = posted_index_ & (ring_size_ - 1);
  const std::size_t size =
      std::min({published_index_ - posted_index_, ring_size_ - offset, max_message_size_});
  const std::size_t credit_count = (consumed_index_ - returned_index_) / bytes_per_credit;
  posted_index_ += size;
  returned_index_ += credit_count * bytes_per_credit;
  ibv_send_wr& request =
      add_request(IBV_WR_RDMA_WRITE_WITH_IMM, {get_mirror_ring() + offset, size},
                  rings_.region->lkey, {remote_.ring.address + offset, remote_.ring.key});
  request.imm_data = htonl(size << credit_bits | credit_count);
  if (size > 0 && size <= max_inline_size_) request.send_flags |= IBV_SEND_INLINE;
  if (posted_index_ - signaled_index_ >= ring_size_ / 4) {
    signaled_index_ = posted_index_;
    completion_actions_.push_back({.id = last_id_, .ring_index = posted_index_});
  }
}

bool Connection::try_add_rma_chunk(PendingRma& rma) {
  const bool is_read = rma.direction == Direction::inbound;
  const TransferDescriptor& transfer = rma.transfers.get_transfer();
  const ibv_mr* region = SlotRegistrationCache::find_region(
      transfer.memory, {transfer.local, transfer.size}, is_read ? Access::write : Access::read);
  const bool is_bounced = region == nullptr;
  if (is_bounced && bounce_buffers_.free_buffers.empty()) return false;

  const TransferDescriptor chunk = rma.transfers.take_chunk(
      is_bounced ? std::min(bounce_buffers_.buffer_size, max_message_size_) : max_message_size_);
  CompletionAction action{.id = last_id_ + 1};
  if (rma.transfers.is_at_end()) action.completion = rma.completion;
  std::byte* local = chunk.local;
  if (is_bounced) {
    region = bounce_buffers_.memory.region.get();
    local = action.bounce_buffer = bounce_buffers_.free_buffers.back();
    bounce_buffers_.free_buffers.pop_back();
    if (is_read) {
      action.destination = chunk;
    } else {
      copy_bounce_buffer(chunk.memory, local, {chunk.local, chunk.size});
    }
  }
  add_request(is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, {local, chunk.size}, region->lkey,
              chunk.remote);
  last_rma_id_ = last_id_;
  if (is_bounced || action.completion != nullptr) completion_actions_.push_back(action);
  // The device transfers this chunk while the next is copied.
  if (is_bounced) post_requests();
  return true;
}

void Connection::send_keepalive() {
  if (!has_capacity()) return;
  add_request(IBV_WR_RDMA_WRITE, {}, 0, remote_.ring);
  post_requests();
}

ibv_send_wr& Connection::add_request(ibv_wr_opcode opcode, Bytes local, std::uint32_t local_key,
                                     RemoteDescriptor remote) {
  SendEntry& entry = unposted_requests_.emplace_back();
  entry.local = {reinterpret_cast<std::uintptr_t>(local.data()),
                 static_cast<std::uint32_t>(local.size()), local_key};
  ibv_send_wr& request = entry.request;
  request.wr_id = std::uint64_t{peer_} << 32 | static_cast<std::uint32_t>(++last_id_);
  request.opcode = opcode;
  request.wr.rdma = {remote.address, static_cast<std::uint32_t>(remote.key)};
  // Some devices take an entry of length 0 for one of 2 GiB.
  request.num_sge = local.empty() ? 0 : 1;
  // Only a completion frees the send queue entries of earlier requests.
  if (last_id_ - signaled_id_ >= queue_depth_ / 2) {
    request.send_flags = IBV_SEND_SIGNALED;
    signaled_id_ = last_id_;
  }
  return request;
}

void Connection::post_requests() {
  if (unposted_requests_.empty()) return;
  // The completion of the last request with an action implies those of the earlier ones.
  const std::uint64_t first_id = last_id_ + 1 - unposted_requests_.size();
  if (!completion_actions_.empty() && completion_actions_.back().id >= first_id) {
    unposted_requests_[completion_actions_.back().id - first_id].request.send_flags |=
        IBV_SEND_SIGNALED;
  }
  for (SendEntry& entry : unposted_requests_) {
    entry.request.sg_list = &entry.local;
    if (&entry != &unposted_requests_.back()) entry.request.next = &(&entry + 1)->request;
  }
  ibv_send_wr* bad_request = nullptr;
  const int error = ibv_post_send(queue_pair_.get(), &unposted_requests_[0].request, &bad_request);
  if (error != 0)
    raise_error("cannot send to process {}: ibv_post_send failed: {}", peer_, format_errno(error));
  unposted_requests_.clear();
}

void Connection::handle_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    raise_error(
        "the RDMA connection to process {} failed: {} (status {}, vendor code {:#x}); check that "
        "it is running, and that its address {} is reachable from {}",
        peer_, ibv_wc_status_str(completion.status), static_cast<int>(completion.status),
        completion.vendor_err, to_string(remote_.gid), to_string(device_.selection));
  }
  if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    const std::uint32_t immediate = ntohl(completion.imm_data);
    arrived_index_ += immediate >> credit_bits;
    credited_index_ += (immediate & ((1U << credit_bits) - 1)) * bytes_per_credit;
    // A process that has sent a request waits for the reply, so that none stays in the bootstrap.
    if (!has_sent_request_) is_peer_ready_ = true;
    if (++missing_receive_count_ >= queue_depth_ / 4) post_receives();
    return;
  }
  completed_id_ += static_cast<std::uint32_t>(completion.wr_id - completed_id_);
  auto action = completion_actions_.begin();
  for (; action != completion_actions_.end() && action->id <= completed_id_; ++action) {
    completed_index_ = std::max(completed_index_, action->ring_index);
    if (const TransferDescriptor& chunk = action->destination; chunk.size > 0)
      copy_bounce_buffer(chunk.memory, chunk.local, {action->bounce_buffer, chunk.size});
    if (action->bounce_buffer != nullptr)
      bounce_buffers_.free_buffers.push_back(action->bounce_buffer);
    if (action->completion != nullptr) action->completion->finish_operation();
  }
  completion_actions_.erase(completion_actions_.begin(), action);
}

}  // namespace lpf::verbs
