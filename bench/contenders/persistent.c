// Persistent MPI, for a pattern that both sides know: MPI_Startall and MPI_Waitall between the
// processes concerned, with no barrier and no headers. Short messages are packed by index lists;
// single and longer ones are sent in place. A get is a send by the other side.

#include "mpi_rank.h"
#include "supersteps.h"

enum { min_in_place_size = 4096 };

struct Runtime {
  char* memory;
  /// For each of the alternating buffers: the receives, and then the sends.
  MPI_Request* requests[2];
  int request_count;
  bool is_packed;
  /// Of the messages in a block.
  uint32_t *source_offsets, *destination_offsets;
  char *send_buffer, *receive_buffer;
};

#include "mpi_control.h"

static void free_requests(Runtime* runtime) {
  for (int buffer = 0; buffer < 2; ++buffer) {
    for (int i = 0; i < runtime->request_count; ++i)
      MPI_Request_free(&runtime->requests[buffer][i]);
  }
}

static void create_requests(Runtime* runtime, const Workload* workload) {
  const size_t count = workload->cell.count, size = workload->cell.size;
  const size_t pitch = workload->destination_pitch;
  const CellPattern* pattern = &workload->pattern;
  const bool is_get = workload->cell.kind == get_cell;
  free_requests(runtime);
  for (size_t i = 0; i < count; ++i) {
    runtime->source_offsets[i] = is_get ? workload->shuffled_offsets[i] : (uint32_t)(i * size);
    runtime->destination_offsets[i] =
        is_get ? (uint32_t)(i * pitch) : workload->shuffled_offsets[i];
  }
  const bool is_packed = runtime->is_packed = count > 1 && size < min_in_place_size;
  const size_t message_count = is_packed ? 1 : count;
  const int length = (int)((is_packed ? count * size : size) / sizeof(uint64_t));
  for (int buffer = 0; buffer < 2; ++buffer) {
    MPI_Request* request = runtime->requests[buffer];
    for (unsigned block = 0; block < pattern->incoming_count; ++block) {
      char* destinations = runtime->memory + workload->destinations[buffer] + block * count * pitch;
      for (size_t i = 0; i < message_count; ++i) {
        MPI_Recv_init(is_packed ? runtime->receive_buffer + block * count * size
                                : destinations + runtime->destination_offsets[i],
                      length, MPI_UINT64_T, (int)pattern->source_pids[block], (int)block,
                      MPI_COMM_WORLD, request++);
      }
    }
    for (unsigned block = 0; block < pattern->outgoing_count; ++block) {
      const char* sources = runtime->memory + workload->sources[buffer] + block * count * size;
      const OutgoingBlock outgoing = pattern->outgoing[block];
      for (size_t i = 0; i < message_count; ++i) {
        MPI_Send_init(is_packed ? runtime->send_buffer + block * count * size
                                : sources + runtime->source_offsets[i],
                      length, MPI_UINT64_T, (int)outgoing.destination_pid,
                      (int)outgoing.destination_index, MPI_COMM_WORLD, request++);
      }
    }
    runtime->request_count = (int)(request - runtime->requests[buffer]);
  }
}

static inline void pack_block(char* restrict packed, const char* restrict block,
                              const uint32_t* restrict offsets, size_t count, size_t size) {
  for (size_t i = 0; size == 8 && i < count; ++i) memcpy(packed + i * 8, block + offsets[i], 8);
  for (size_t i = 0; size != 8 && i < count; ++i)
    memcpy(packed + i * size, block + offsets[i], size);
}

static inline void unpack_block(char* restrict block, const char* restrict packed,
                                const uint32_t* restrict offsets, size_t count, size_t size) {
  for (size_t i = 0; size == 8 && i < count; ++i) memcpy(block + offsets[i], packed + i * 8, 8);
  for (size_t i = 0; size != 8 && i < count; ++i)
    memcpy(block + offsets[i], packed + i * size, size);
}

static inline void move_data(Runtime* runtime, const Workload* workload) {
  const size_t count = workload->cell.count, size = workload->cell.size;
  const size_t buffer = workload->superstep % 2;
  for (size_t block = 0; runtime->is_packed && block < workload->pattern.outgoing_count; ++block) {
    pack_block(runtime->send_buffer + block * count * size,
               runtime->memory + workload->sources[buffer] + block * count * size,
               runtime->source_offsets, count, size);
  }
  MPI_Startall(runtime->request_count, runtime->requests[buffer]);
  MPI_Waitall(runtime->request_count, runtime->requests[buffer], MPI_STATUSES_IGNORE);
  for (size_t block = 0; runtime->is_packed && block < workload->pattern.incoming_count; ++block) {
    unpack_block(runtime->memory + workload->destinations[buffer] +
                     block * count * workload->destination_pitch,
                 runtime->receive_buffer + block * count * size, runtime->destination_offsets,
                 count, size);
  }
}

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  const Process self = {&plan, init_mpi_rank(&plan), allocate_pages(get_memory_size(&plan))};
  const CellLimits limits = get_cell_limits(&plan);
  const size_t requests_size = 2 * limits.count * sizeof(MPI_Request);
  Runtime runtime = {.memory = self.memory,
                     .requests = {allocate_pages(requests_size), allocate_pages(requests_size)},
                     .source_offsets = allocate_pages(limits.count * sizeof(uint32_t)),
                     .destination_offsets = allocate_pages(limits.count * sizeof(uint32_t)),
                     .send_buffer = allocate_pages(limits.bytes),
                     .receive_buffer = allocate_pages(limits.bytes)};
  prepare_and_time_cells(&runtime, &self, create_requests);
  free_requests(&runtime);
  MPI_Finalize();
}
