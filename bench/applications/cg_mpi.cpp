// The CG example's algorithm and kernels, on persistent MPI requests and MPI_Allreduce.

#include "cg_problem.hpp"
#include "mpi_timing.hpp"

namespace {

class MpiCommunicator {
 public:
  using Error = std::runtime_error;

  explicit MpiCommunicator(const cg::Block& block) : vector_(block.vector_size) {
    for (const cg::Neighbour& neighbour : block.neighbours) {
      const cg::Range elements = neighbour.received_elements;
      MPI_Recv_init(&vector_[elements.begin], static_cast<int>(elements.size()), MPI_DOUBLE,
                    static_cast<int>(neighbour.pid), 0, MPI_COMM_WORLD, requests_.add_request());
    }
    for (const cg::Neighbour& neighbour : block.neighbours) add_send(neighbour);
  }

  [[nodiscard]] double* get_vector() { return vector_.data(); }

  template <typename Overlap>
  void exchange_halo(Overlap overlap) {
    for (PackedMessage& message : packed_messages_) {
      double* next = message.buffer.data();
      for (const cg::Range range : message.elements)
        next = std::copy_n(&vector_[range.begin], range.size(), next);
    }
    requests_.run(overlap);
  }

  [[nodiscard]] static double sum(double term) {
    double total = 0;
    MPI_Allreduce(&term, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
  }

 private:
  struct PackedMessage {
    std::span<const cg::Range> elements;
    std::vector<double> buffer;
  };

  /// A single range is sent in place, and several are packed.
  void add_send(const cg::Neighbour& neighbour) {
    const std::vector<cg::Range>& elements = neighbour.sent_elements;
    std::size_t count = 0;
    for (const cg::Range range : elements) count += range.size();
    const double* source = &vector_[elements.front().begin];
    if (elements.size() > 1) {
      packed_messages_.push_back({elements, std::vector<double>(count)});
      source = packed_messages_.back().buffer.data();
    }
    MPI_Send_init(source, static_cast<int>(count), MPI_DOUBLE, static_cast<int>(neighbour.pid), 0,
                  MPI_COMM_WORLD, requests_.add_request());
  }

  std::vector<double> vector_;
  std::vector<PackedMessage> packed_messages_;
  bench::PersistentRequests requests_;
};

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const bench::World world;
  for (const unsigned exponent : bench::Arguments(argc, argv).exponents) {
    const cg::Block block(bench::generate_cg_matrix(exponent, world.rank, world.size), world.rank,
                          world.size);
    MpiCommunicator communicator(block);
    bench::time_cg(block, communicator, world.rank, exponent,
                   [&](auto run, unsigned count) { world.time_runs(exponent, run, count); });
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
