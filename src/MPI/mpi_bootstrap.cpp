#include "MPI/mpi_bootstrap.hpp"

#include <numeric>
#include <utility>

#include "support/error.hpp"

namespace lpf::mpi {

std::vector<std::string> MpiBootstrap::allgather(std::string_view blob) {
  // The length prefix keeps every contribution non-empty.
  const std::string packed = pack_blobs({std::string(blob)});
  const int size = static_cast<int>(packed.size());
  std::vector<int> sizes(rank_count);
  run_collective(WaitHint::short_wait, [&](MPI_Request* request) {
    LPF_MPI(MPI_Iallgather, &size, 1, MPI_INT, sizes.data(), 1, MPI_INT, communicator_.get_handle(),
            request);
  });
  std::vector<int> offsets(rank_count);
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  std::string gathered(offsets.back() + sizes.back(), '\0');
  run_collective(WaitHint::short_wait, [&](MPI_Request* request) {
    LPF_MPI(MPI_Iallgatherv, packed.data(), size, MPI_BYTE, gathered.data(), sizes.data(),
            offsets.data(), MPI_BYTE, communicator_.get_handle(), request);
  });
  return unpack_blobs(gathered);
}

bool MpiBootstrap::allreduce_and(bool value) {
  int result = value ? 1 : 0;
  run_collective(WaitHint::short_wait, [&](MPI_Request* request) {
    LPF_MPI(MPI_Iallreduce, MPI_IN_PLACE, &result, 1, MPI_INT, MPI_LAND, communicator_.get_handle(),
            request);
  });
  return result != 0;
}

void MpiBootstrap::send(Pid destination_rank, BootstrapTag tag, std::string blob) {
  const std::lock_guard lock(sends_mutex_);
  PendingSend& pending = sends_.emplace_back(PendingSend{std::move(blob)});
  has_sends_ = true;
  LPF_MPI(MPI_Isend, pending.blob.data(), static_cast<int>(pending.blob.size()), MPI_BYTE,
          static_cast<int>(destination_rank), static_cast<int>(tag.get_index()),
          communicator_.get_handle(), &pending.request);
}

std::optional<std::string> MpiBootstrap::try_receive(BootstrapTag tag) {
  return try_receive_mpi_tag(static_cast<int>(tag.get_index()));
}

std::optional<std::string> MpiBootstrap::try_receive_mpi_tag(int tag) {
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  int is_found = 0;
  LPF_MPI(MPI_Improbe, MPI_ANY_SOURCE, tag, communicator_.get_handle(), &is_found, &message,
          &status);
  if (is_found == 0) return std::nullopt;
  int size = 0;
  LPF_MPI(MPI_Get_count, &status, MPI_BYTE, &size);
  std::string blob(size, '\0');
  // The sender is polling MPI. A Backoff would reenter the Transport::progress() that calls this.
  LPF_MPI(MPI_Mrecv, blob.data(), size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  return blob;
}

bool MpiBootstrap::progress() {
  if (!has_sends_) return false;
  const std::lock_guard lock(sends_mutex_);
  while (!sends_.empty() && test_request(sends_.front().request)) sends_.pop_front();
  return has_sends_ = !sends_.empty();
}

bool MpiBootstrap::poll_libraries() {
  int thread_level = 0;
  int is_main_thread = 0;
  LPF_MPI(MPI_Query_thread, &thread_level);
  LPF_MPI(MPI_Is_thread_main, &is_main_thread);
  if (thread_level >= MPI_THREAD_SERIALIZED || is_main_thread != 0) communicator_.poll();
  return true;
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first, while all of MPI still
// works (MPI_Finalize(3)).
void MpiBootstrap::set_shutdown_handler(const std::function<void()>& handler) {
  shutdown_handler_ = handler;
  LPF_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, call_shutdown_handler, &attribute_key_,
          nullptr);
  LPF_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, attribute_key_, this);
}

int MpiBootstrap::call_shutdown_handler(MPI_Comm /*self*/, int /*key*/, void* bootstrap,
                                        void* /*unused*/) {
  auto& closing = *static_cast<MpiBootstrap*>(bootstrap);
  MPI_Comm_free_keyval(&closing.attribute_key_);
  try {
    if (const auto handler = std::exchange(closing.shutdown_handler_, nullptr)) handler();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    log_error("process {}: {}", closing.rank, error.what());
    return MPI_ERR_OTHER;
  }
}

void MpiBootstrap::remove_shutdown_handler() {
  shutdown_handler_ = nullptr;
  if (attribute_key_ != MPI_KEYVAL_INVALID) MPI_Comm_delete_attr(MPI_COMM_SELF, attribute_key_);
}

void MpiBootstrap::close() {
  remove_shutdown_handler();
  // A rail that was given up leaves its connect messages. UCX warns of them on standard output.
  while (try_receive_mpi_tag(MPI_ANY_TAG)) {
  }
  communicator_.free();
}

}  // namespace lpf::mpi
