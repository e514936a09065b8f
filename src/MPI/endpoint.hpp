#pragma once

#include <memory>
#include <vector>

#include "MPI/communicator.hpp"
#include "transport/engine.hpp"

namespace lpf::mpi {

/// Below this size a message of its own costs more than MPI's gathering copy.
inline constexpr std::size_t min_unbatched_size = 16 * kibibyte;

/// The incomplete requests of one thread, and the Completions that count them.
class RequestPool {
 public:
  /// Returns storage for a request that is started at once.
  [[nodiscard]] MPI_Request* add_request(Completion& completion) {
    if (ranges_.empty() || ranges_.back().completion != &completion ||
        ranges_.back().end != requests_.size()) {
      ranges_.push_back({&completion, requests_.size(), requests_.size()});
      completion.add_operation();
    }
    ++ranges_.back().end;
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  /// Returns whether any request is incomplete.
  bool progress() { return !ranges_.empty() && test_requests(); }

 private:
  /// Consecutive requests with one Completion. Only the first incomplete one has to be tested.
  struct RequestRange {
    Completion* completion;
    std::size_t begin;
    std::size_t end;
  };

  bool test_requests();

  std::vector<MPI_Request> requests_;
  std::vector<RequestRange> ranges_;
};

/// MPI keeps the messages of each kind in order between two processes.
enum class MessageKind { packet, transfer, count };

/// Collective. The communicator for an engine's endpoints; throws a CollectiveError if the
/// bootstrap is not MPI, or has too few tags.
[[nodiscard]] std::shared_ptr<Communicator> create_communicator(const EngineContext& context);

/// Two-sided communication of one process. The threads of a rank share a communicator, and the tag
/// tells them apart.
class Endpoint {
 public:
  Endpoint(std::shared_ptr<Communicator> communicator, const JobLayout& layout, Pid pid);

  /// Collective. The rank's last endpoint frees the communicator.
  void close();

  /// `buffer` is in use until the operation is complete. `count` is below 2^31.
  void start_send(Pid peer, MessageKind kind, const void* buffer, std::size_t count,
                  MPI_Datatype type, Completion& completion) {
    LPF_MPI(MPI_Isend, buffer, static_cast<int>(count), type, get_peer_rank(peer),
            get_tag(kind, pid_, peer), handle_, requests.add_request(completion));
  }
  void start_receive(Pid peer, MessageKind kind, void* buffer, std::size_t count, MPI_Datatype type,
                     MPI_Request* request) {
    LPF_MPI(MPI_Irecv, buffer, static_cast<int>(count), type, get_peer_rank(peer),
            get_tag(kind, peer, pid_), handle_, request);
  }

  /// Whether a message has arrived for which no receive is posted.
  [[nodiscard]] bool probe_message(Pid peer, MessageKind kind) const;

  /// See Transport. Both ends split and batch `transfers` alike.
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion);

  /// Allowed at any thread level, since the caller uses MPI for all its packets anyway.
  void poll_mpi() const { communicator_->poll(); }

  [[nodiscard]] WaitPolicy get_wait_policy() const {
    return {.spin_count = layout_.is_oversubscribed ? 0U : 64U};
  }

  RequestPool requests;

 private:
  [[nodiscard]] int get_peer_rank(Pid peer) const {
    return static_cast<int>(max_thread_count_ == 1 ? peer : layout_.get_rank(peer));
  }
  [[nodiscard]] int get_tag(MessageKind kind, Pid sender, Pid receiver) const {
    const Pid thread_pair = max_thread_count_ == 1
                                ? 0
                                : layout_.get_thread_index(sender) * max_thread_count_ +
                                      layout_.get_thread_index(receiver);
    return static_cast<int>(thread_pair) * static_cast<int>(MessageKind::count) +
           static_cast<int>(kind);
  }

  std::shared_ptr<Communicator> communicator_;
  MPI_Comm handle_;
  const JobLayout& layout_;
  Pid pid_;
  Pid max_thread_count_;
};

}  // namespace lpf::mpi
