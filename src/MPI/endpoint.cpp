#include "MPI/endpoint.hpp"

#include <algorithm>
#include <array>

#include "support/error.hpp"

namespace lpf::mpi {
namespace {

/// MPI counts in int.
constexpr std::size_t max_message_size = 1024 * mebibyte;

/// With many messages in flight, Open MPI's time grows with their square, and a receiver may leave
/// MPI with acknowledgements unsent, for which the sender waits. So the later ones are batched too.
constexpr std::size_t max_unbatched_count = 16;
constexpr std::size_t max_batch_count = 512;
constexpr std::size_t full_batch_size = 64 * mebibyte;

/// Transfers that are gathered into one message by a derived datatype.
struct TransferBatch {
  std::size_t count = 0;
  std::size_t total_size = 0;
  std::array<MPI_Aint, max_batch_count> addresses;
  std::array<int, max_batch_count> sizes;
};

Pid get_max_thread_count(const JobLayout& layout) {
  Pid max_count = 1;
  for (Pid rank = 0; layout.get_first_pid(rank) < layout.get_process_count(); ++rank)
    max_count = std::max(max_count, layout.get_thread_count(rank));
  return max_count;
}

}  // namespace

bool RequestPool::test_requests() {
  for (auto& [completion, begin, end] : ranges_) {
    while (begin < end && test_request(requests_[begin])) {
      if (++begin == end) completion->finish_operation();
    }
  }
  std::erase_if(ranges_, [](const RequestRange& range) { return range.begin == range.end; });
  if (ranges_.empty()) requests_.clear();
  return !ranges_.empty();
}

std::shared_ptr<Communicator> create_communicator(const EngineContext& context) {
  const auto* original = static_cast<const MPI_Comm*>(context.bootstrap.get_mpi_communicator());
  if (original == nullptr) throw CollectiveError("the processes did not join through MPI");
  int* max_tag = nullptr;
  int is_found = 0;
  LPF_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, &max_tag, &is_found);
  const std::int64_t thread_count = get_max_thread_count(context.layout);
  if (static_cast<int>(MessageKind::count) * thread_count * thread_count - 1 > *max_tag) {
    throw CollectiveError(fmt::format(
        "MPI_TAG_UB is {}, too few tags for {} threads in one process; raise -process-per",
        *max_tag, thread_count));
  }
  return std::make_shared<Communicator>(*original);
}

Endpoint::Endpoint(std::shared_ptr<Communicator> communicator, const JobLayout& layout, Pid pid)
    : communicator_(std::move(communicator)),
      handle_(communicator_->get_handle()),
      layout_(layout),
      pid_(pid),
      max_thread_count_(get_max_thread_count(layout)) {}

void Endpoint::close() {
  if (communicator_.use_count() == 1) communicator_->free();
  communicator_.reset();
}

bool Endpoint::probe_message(Pid peer, MessageKind kind) const {
  int is_found = 0;
  LPF_MPI(MPI_Iprobe, get_peer_rank(peer), get_tag(kind, peer, pid_), handle_, &is_found,
          MPI_STATUS_IGNORE);
  return is_found != 0;
}

void Endpoint::start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                               Completion& completion) {
  const auto start_message = [&](void* buffer, std::size_t count, MPI_Datatype type) {
    if (direction == Direction::outbound)
      return start_send(peer, MessageKind::transfer, buffer, count, type, completion);
    start_receive(peer, MessageKind::transfer, buffer, count, type,
                  requests.add_request(completion));
  };
  TransferBatch batch;
  const auto start_batch = [&] {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    LPF_MPI(MPI_Type_create_hindexed, static_cast<int>(batch.count), batch.sizes.data(),
            batch.addresses.data(), MPI_BYTE, &type);
    LPF_MPI(MPI_Type_commit, &type);
    start_message(MPI_BOTTOM, 1, type);
    // A request in progress keeps its type alive (MPI_Type_free(3)).
    LPF_MPI(MPI_Type_free, &type);
    batch.count = batch.total_size = 0;
  };

  for (std::size_t unbatched_count = 0; transfers != nullptr; transfers = transfers->next) {
    const std::size_t size = transfers->size;
    if (size < (unbatched_count < max_unbatched_count ? min_unbatched_size : full_batch_size)) {
      LPF_MPI(MPI_Get_address, transfers->local, &batch.addresses[batch.count]);
      batch.sizes[batch.count++] = static_cast<int>(size);
      batch.total_size += size;
      if (batch.count == max_batch_count || batch.total_size >= full_batch_size) start_batch();
      continue;
    }
    ++unbatched_count;
    for (std::size_t offset = 0; offset < size; offset += max_message_size)
      start_message(transfers->local + offset, std::min(size - offset, max_message_size), MPI_BYTE);
  }
  if (batch.count > 0) start_batch();
}

}  // namespace lpf::mpi
