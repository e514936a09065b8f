#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "MPI/communicator.hpp"
#include "transport/bootstrap.hpp"

namespace lpf::mpi {

/// The ranks of a communicator.
class MpiBootstrap final : public Bootstrap {
 public:
  /// Collective.
  explicit MpiBootstrap(MPI_Comm original)
      : Bootstrap(get_rank(original), get_size(original)), communicator_(original) {}
  ~MpiBootstrap() override { remove_shutdown_handler(); }

  std::vector<std::string> allgather(std::string_view blob) override;
  bool allreduce_and(bool value) override;
  void send(Pid destination_rank, BootstrapTag tag, std::string blob) override;
  std::optional<std::string> try_receive(BootstrapTag tag) override;
  bool progress() override;
  bool poll_libraries() override;
  [[nodiscard]] const void* get_mpi_communicator() const override {
    return &communicator_.get_handle();
  }
  void set_shutdown_handler(const std::function<void()>& handler) override;
  void close() override;

 private:
  struct PendingSend {
    std::string blob;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::optional<std::string> try_receive_mpi_tag(int tag);
  static int call_shutdown_handler(MPI_Comm self, int key, void* bootstrap, void* unused);
  void remove_shutdown_handler();

  Communicator communicator_;
  std::function<void()> shutdown_handler_;
  int attribute_key_ = MPI_KEYVAL_INVALID;
  std::mutex sends_mutex_;
  std::list<PendingSend> sends_;
  /// Every wait of every thread calls progress(), which usually needs no lock.
  std::atomic<bool> has_sends_ = false;
};

}  // namespace lpf::mpi
