#include "engines/ofi/request_pool.hpp"

#include <rdma/fi_rma.h>

#include <algorithm>

namespace lpf::ofi {
namespace {

/// Lost credits are harmless: the peer has closed its endpoint, perhaps after its last superstep.
void report_failure(const Request& request, int error) {
  if (request.kind == Request::receive) check_result(-error, "fi_recv");
  if (request.completion != nullptr)
    raise_error("the connection to process {} failed: {}", request.peer, fi_strerror(error));
}

}  // namespace

RequestPool::RequestPool(Endpoint endpoint, std::shared_ptr<const AddressTable> address_table)
    : address_table_(std::move(address_table)),
      endpoint_(std::move(endpoint)),
      buffers_(
          map_pages((receive_count + transmit_count) * buffer_stride, MAP_PRIVATE | MAP_ANONYMOUS)),
      peer_addresses_(address_table_->addresses.size(), FI_ADDR_NOTAVAIL) {
  if (!buffers_) throw std::bad_alloc();
  if (endpoint_.has_mr_mode(FI_MR_LOCAL)) {
    const std::size_t size = requests_.size() * buffer_stride;
    registration_ =
        endpoint_.register_memory({buffers_.get(), size}, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
    if (!registration_)
      raise_error("cannot register {} KiB of buffers; raise `ulimit -l`", size / kibibyte);
  }
  retry_queue_.reserve(requests_.size());
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    requests_[i].buffer = buffers_.get() + i * buffer_stride;
    (i < receive_count ? spare_receives_ : free_requests_).push_back(&requests_[i]);
  }
  for (std::size_t i = 0; i < posted_receive_count; ++i)
    post_request(reset_request(spare_receives_, Request::receive));
}

Request& RequestPool::reset_request(std::vector<Request*>& free_list, Request::Kind kind) {
  Request& request = *free_list.back();
  free_list.pop_back();
  request.kind = kind;
  request.ranges[0] = {request.buffer, max_message_size};
  request.range_count = 1;
  request.local_descriptor = registration_.get_local_descriptor();
  request.destination = nullptr;
  return request;
}

Request& RequestPool::acquire_request(Request::Kind kind, Pid peer, Completion* completion) {
  Request& request = reset_request(free_requests_, kind);
  request.peer = peer;
  request.completion = completion;
  if (completion != nullptr) completion->add_operation();
  return request;
}

void RequestPool::release_receive_buffer(const std::byte* buffer) {
  spare_receives_.push_back(&requests_[(buffer - buffers_.get()) / buffer_stride]);
}

void RequestPool::post_request(Request& request) {
  if (!try_post(request)) retry_queue_.push_back(&request);
}

bool RequestPool::try_post(Request& request) {
  fid_ep* handle = endpoint_.get_handle();
  const auto [bytes, size] = request.ranges[0];
  void* descriptor = request.local_descriptor;
  fi_addr_t& address = peer_addresses_[request.peer];
  if (request.kind != Request::receive && address == FI_ADDR_NOTAVAIL)
    address = endpoint_.insert_address(request.peer, address_table_->addresses[request.peer]);
  ssize_t result = 0;
  if (request.kind == Request::receive) {
    result = fi_recv(handle, bytes, size, descriptor, FI_ADDR_UNSPEC, &request);
  } else if (request.kind == Request::send) {
    // Not fi_inject: only a completion tells that the message no longer needs this process.
    std::array<void*, std::tuple_size_v<decltype(request.ranges)>> descriptors{descriptor};
    result = fi_sendv(handle, request.ranges.data(), descriptors.data(), request.range_count,
                      address, &request);
  } else {
    const fi_rma_iov remote{request.remote.address - remote_address_bias, size, request.remote.key};
    const fi_msg_rma message{
        request.ranges.data(), &descriptor, 1, address, &remote, 1, &request, 0};
    // A later message may overtake the bytes of a write, unless that has been delivered first
    // (fi_cq(3), "Completion Event Semantics").
    result = request.kind == Request::read
                 ? fi_readmsg(handle, &message, FI_COMPLETION)
                 : fi_writemsg(handle, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  }
  if (result == 0 || result == -FI_EAGAIN) return result == 0;
  report_failure(request, static_cast<int>(-result));
  complete_request(request);
  return true;
}

void RequestPool::complete_request(Request& request) {
  if (request.destination != nullptr)
    std::memcpy(request.destination, request.buffer, request.ranges[0].iov_len);
  if (request.completion != nullptr) request.completion->finish_operation();
  free_requests_.push_back(&request);
}

void RequestPool::handle_error_completion() {
  fi_cq_err_entry entry{};
  if (fi_cq_readerr(endpoint_.get_completion_queue(), &entry, 0) <= 0 ||
      entry.op_context == nullptr) {
    return;
  }
  auto& request = *static_cast<Request*>(entry.op_context);
  // A process outside the job can send an oversized or truncated message.
  if (request.kind == Request::receive) return post_request(request);
  report_failure(request, entry.err);
  complete_request(request);
}

void RequestPool::poll_completions(MessageStreams& streams) {
  std::array<fi_cq_msg_entry, 16> entries;
  const ssize_t count =
      fi_cq_read(endpoint_.get_completion_queue(), entries.data(), entries.size());
  if (count == -FI_EAVAIL) {
    handle_error_completion();
  } else if (count != -FI_EAGAIN) {
    check_result(count, "fi_cq_read");
  }
  for (const fi_cq_msg_entry& entry : std::span(entries).first(std::max<ssize_t>(count, 0))) {
    auto& request = *static_cast<Request*>(entry.op_context);
    if (request.kind != Request::receive) {
      complete_request(request);
    } else if (streams.accept_message({request.buffer, entry.len})) {
      post_request(reset_request(spare_receives_, Request::receive));
    } else {
      post_request(request);
    }
  }
  std::erase_if(retry_queue_, [&](Request* request) { return try_post(*request); });
}

}  // namespace lpf::ofi
