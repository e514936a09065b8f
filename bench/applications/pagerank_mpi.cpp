// The partition, messages and kernel of the PageRank example, on persistent MPI requests.

#include <mpi.h>

#include <cmath>
#include <numeric>

#include "mpi_timing.hpp"
#include "pagerank/iteration.hpp"

namespace {

int pid = 0;
int nprocs = 1;

/// Sends each process the requests for its vertices.
void export_ghosts(BlockBuilder& builder) {
  const auto outgoing = builder.list_ghosts();
  for (int distance = 1; distance < nprocs; ++distance) {
    const int target = (pid + distance) % nprocs, source = (pid + nprocs - distance) % nprocs;
    int send_size = static_cast<int>(outgoing[target].size() * sizeof(GhostRequest));
    int receive_size = 0;
    MPI_Sendrecv(&send_size, 1, MPI_INT, target, 0, &receive_size, 1, MPI_INT, source, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::vector<GhostRequest> incoming(receive_size / sizeof(GhostRequest));
    MPI_Sendrecv(outgoing[target].data(), send_size, MPI_BYTE, target, 0, incoming.data(),
                 receive_size, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    builder.export_vertices(source, incoming);
  }
}

/// This is not timed, so each process generates every part and keeps its own edges.
Block generate_block(std::uint64_t edge_count) {
  auto work = Partition::measure_work(generate_graph(edge_count, pid, nprocs), nprocs);
  MPI_Allreduce(MPI_IN_PLACE, work.data(), static_cast<int>(work.size()), MPI_UINT64_T, MPI_SUM,
                MPI_COMM_WORLD);
  const Partition partition(work, nprocs);
  BlockBuilder builder(partition, pid, nprocs);
  for (int part = 0; part < nprocs; ++part) {
    for (Batch& batch : generate_graph(edge_count, part, nprocs).batches) {
      std::erase_if(batch.edges, [&](Edge edge) {
        return partition.get_owner(edge.target) != static_cast<unsigned>(pid);
      });
      builder.add_edges(batch.edges);
    }
  }
  export_ghosts(builder);
  std::uint64_t vertex_count = builder.get_ids().size();
  MPI_Allreduce(MPI_IN_PLACE, &vertex_count, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return std::move(builder).build_block(vertex_count);
}

double allreduce_value(double value, MPI_Op operation) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
  return value;
}

void time_pagerank(unsigned exponent) {
  const Block block = generate_block(std::uint64_t{1} << exponent);
  const MessageLayout layout(block);
  std::vector<double> send_buffer(layout.send_size), receive_buffer(layout.receive_size);
  PowerIteration iteration(block, pid, layout, send_buffer, receive_buffer);

  // The receives come first, so that they are posted before most messages arrive.
  bench::PersistentRequests requests;
  for (int distance = 1; distance < nprocs; ++distance) {
    const int source = (pid + nprocs - distance) % nprocs;
    const auto [offset, size] = layout.incoming[source];
    MPI_Recv_init(&receive_buffer[offset], static_cast<int>(size), MPI_DOUBLE, source, 0,
                  MPI_COMM_WORLD, requests.add_request());
  }
  for (int distance = 1; distance < nprocs; ++distance) {
    const int target = (pid + distance) % nprocs;
    const auto [offset, size] = layout.outgoing[target];
    MPI_Send_init(&send_buffer[offset], static_cast<int>(size), MPI_DOUBLE, target, 0,
                  MPI_COMM_WORLD, requests.add_request());
  }
  bench::World().time_runs(exponent,
                           [&] { iteration.run([&](auto overlap) { requests.run(overlap); }); });

  const std::vector<double>& ranks = iteration.get_ranks();
  const double rank_sum = allreduce_value(std::reduce(ranks.begin(), ranks.end()), MPI_SUM);
  if (std::abs(rank_sum - 1) < 1e-9) return;
  std::fprintf(stderr, "pagerank_mpi: the ranks sum to %.12g, not to 1\n", rank_sum);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &pid);
  MPI_Comm_size(MPI_COMM_WORLD, &nprocs);
  MPI_Barrier(MPI_COMM_WORLD);
  const bench::Arguments arguments(argc, argv);
  for (const unsigned exponent : arguments.exponents) time_pagerank(exponent);
  if (pid == 0) std::puts("time");
  MPI_Finalize();
}
