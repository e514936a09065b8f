#pragma once

#include <array>
#include <vector>

#include "engines/ofi/endpoint.hpp"
#include "engines/ofi/message_streams.hpp"

namespace lpf::ofi {

/// The endpoint address of each process, and the secret that marks the job's messages.
struct AddressTable {
  std::vector<std::string> addresses;
  std::uint64_t token = 0;
};

/// One libfabric operation.
struct Request {
  enum Kind { receive, send, read, write };

  /// First, since libfabric is given its address.
  fi_context2 context;
  /// Of max_message_size bytes, and registered if the provider needs that.
  std::byte* buffer;
  Kind kind;
  Pid peer;
  /// Null for a receive or a message that only returns credits.
  Completion* completion;
  /// The local bytes. Only a send has more than one range, and only if it needs no descriptor.
  std::array<iovec, 4> ranges;
  std::size_t range_count;
  void* local_descriptor;
  RemoteDescriptor remote;
  /// Where to copy the bytes of a read into `buffer`.
  std::byte* destination;
};

/// An endpoint's requests. It keeps receives posted, and retries what the provider does not accept
/// yet, for instance while it connects.
class RequestPool {
 public:
  RequestPool(Endpoint endpoint, std::shared_ptr<const AddressTable> address_table);
  RequestPool(const RequestPool&) = delete;
  RequestPool& operator=(const RequestPool&) = delete;
  ~RequestPool() { endpoint_.close(); }

  [[nodiscard]] Endpoint& get_endpoint() { return endpoint_; }

  /// These three concern sends, reads and writes.
  [[nodiscard]] bool has_free_request() const { return !free_requests_.empty(); }
  [[nodiscard]] bool is_idle() const { return free_requests_.size() == transmit_count; }
  /// Its one range is its whole buffer. It is an operation of `completion` until it completes.
  [[nodiscard]] Request& acquire_request(Request::Kind kind, Pid peer, Completion* completion);

  void post_request(Request& request);

  /// Passes received messages to `streams`.
  void poll_completions(MessageStreams& streams);
  void release_receive_buffer(const std::byte* buffer);

 private:
  static constexpr std::size_t posted_receive_count = 8;
  static constexpr std::size_t receive_count =
      posted_receive_count + MessageStreams::max_retained_count;
  static constexpr std::size_t transmit_count = 24;
  static constexpr std::size_t buffer_stride = (max_message_size / cache_line + 1) * cache_line;

  Request& reset_request(std::vector<Request*>& free_list, Request::Kind kind);
  bool try_post(Request& request);
  void complete_request(Request& request);
  void handle_error_completion();

  std::shared_ptr<const AddressTable> address_table_;
  Endpoint endpoint_;
  MappedMemory buffers_;
  Registration registration_;
  std::array<Request, receive_count + transmit_count> requests_{};
  std::vector<Request*> free_requests_;
  std::vector<Request*> spare_receives_;
  std::vector<Request*> retry_queue_;
  /// Inserted on first use.
  std::vector<fi_addr_t> peer_addresses_;
};

}  // namespace lpf::ofi
