// Hand-packed MPI: pack with headers, MPI_Alltoall of the counts, MPI_Alltoallv, unpack. Gets are
// packed as requests, and one more MPI_Alltoallv, whose counts both sides know, carries the
// responses.

#include <limits.h>

#include "mpi_rank.h"
#include "transfers.h"

/// Precedes a put's data, or is a whole get request. All counts are in words of this size.
typedef struct Header {
  uint32_t offset;
  uint32_t size : 31;
  uint32_t is_get : 1;
} Header;

/// One buffer with a fixed-size region for each process.
typedef struct PeerBuffers {
  Header* words;
  int* counts;
} PeerBuffers;

typedef struct CountMessage {
  int words;
  int has_gets;
} CountMessage;

struct Runtime {
  char* memory;
  unsigned process_count;
  int* displacements;  ///< Of each peer's region, in every PeerBuffers.
  PeerBuffers send_buffers, receive_buffers;
  PeerBuffers pending_gets;  ///< The destinations of the get responses.
  int* response_words;
  int has_gets;
  CountMessage *sent_counts, *received_counts;
};

static inline Header* append_words(const Runtime* runtime, PeerBuffers* buffers, unsigned pid,
                                   size_t bytes) {
  Header* end = buffers->words + runtime->displacements[pid] + buffers->counts[pid];
  buffers->counts[pid] += (int)(bytes / sizeof(Header));
  return end;
}

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  Header* header = append_words(runtime, &runtime->send_buffers, pid, sizeof(Header) + size);
  *header = (Header){(uint32_t)remote_offset, (uint32_t)size, 0};
  memcpy(header + 1, runtime->memory + local_offset, size);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  *append_words(runtime, &runtime->send_buffers, pid, sizeof(Header)) =
      (Header){(uint32_t)remote_offset, (uint32_t)size, 1};
  *append_words(runtime, &runtime->pending_gets, pid, sizeof(Header)) =
      (Header){(uint32_t)local_offset, (uint32_t)size, 1};
  runtime->response_words[pid] += (int)(size / sizeof(Header));
  runtime->has_gets = 1;
}

/// Returns whether any process has gets.
static int exchange_counts(Runtime* runtime) {
  for (unsigned pid = 0; pid < runtime->process_count; ++pid) {
    runtime->sent_counts[pid] =
        (CountMessage){runtime->send_buffers.counts[pid], runtime->has_gets};
  }
  MPI_Alltoall(runtime->sent_counts, 2, MPI_INT, runtime->received_counts, 2, MPI_INT,
               MPI_COMM_WORLD);
  int any_gets = 0;
  for (unsigned pid = 0; pid < runtime->process_count; ++pid) {
    runtime->receive_buffers.counts[pid] = runtime->received_counts[pid].words;
    any_gets |= runtime->received_counts[pid].has_gets;
  }
  return any_gets;
}

static void exchange_buffers(Runtime* runtime, const int* incoming_counts) {
  MPI_Alltoallv(runtime->send_buffers.words, runtime->send_buffers.counts, runtime->displacements,
                MPI_UINT64_T, runtime->receive_buffers.words, incoming_counts,
                runtime->displacements, MPI_UINT64_T, MPI_COMM_WORLD);
  memset(runtime->send_buffers.counts, 0, runtime->process_count * sizeof(int));
}

static void unpack_requests(Runtime* runtime, unsigned pid) {
  const Header* word = runtime->receive_buffers.words + runtime->displacements[pid];
  for (const Header* end = word + runtime->receive_buffers.counts[pid]; word != end;) {
    const Header header = *word++;
    char* address = runtime->memory + header.offset;
    if (header.is_get) {
      memcpy(append_words(runtime, &runtime->send_buffers, pid, header.size), address, header.size);
    } else {
      memcpy(address, word, header.size);
      word += header.size / sizeof(Header);
    }
  }
}

static void unpack_responses(Runtime* runtime, unsigned pid) {
  const char* response =
      (const char*)(runtime->receive_buffers.words + runtime->displacements[pid]);
  const Header* header = runtime->pending_gets.words + runtime->displacements[pid];
  for (const Header* end = header + runtime->pending_gets.counts[pid]; header != end; ++header) {
    memcpy(runtime->memory + header->offset, response, header->size);
    response += header->size;
  }
  runtime->pending_gets.counts[pid] = runtime->response_words[pid] = 0;
}

static inline void end_superstep(Runtime* runtime) {
  const int any_gets = exchange_counts(runtime);
  exchange_buffers(runtime, runtime->receive_buffers.counts);
  for (unsigned pid = 0; pid < runtime->process_count; ++pid) unpack_requests(runtime, pid);
  if (!any_gets) return;
  exchange_buffers(runtime, runtime->response_words);
  for (unsigned pid = 0; pid < runtime->process_count; ++pid) unpack_responses(runtime, pid);
  runtime->has_gets = 0;
}

static void* allocate_zeroed(size_t bytes) { return memset(allocate_pages(bytes), 0, bytes); }

static PeerBuffers allocate_peer_buffers(size_t process_count, size_t words_per_peer) {
  return (PeerBuffers){allocate_pages(process_count * words_per_peer * sizeof(Header)),
                       allocate_zeroed(process_count * sizeof(int))};
}

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  const Process self = {&plan, init_mpi_rank(&plan), allocate_pages(get_memory_size(&plan))};
  const size_t process_count = plan.process_count;
  const CellLimits limits = get_cell_limits(&plan);
  const size_t words_per_peer =
      round_up_to_pages(limits.bytes + (limits.count + 2) * sizeof(Header)) / sizeof(Header);
  if (process_count * words_per_peer > INT_MAX)
    fail("%zu words exceed the int displacements of MPI_Alltoallv", process_count * words_per_peer);
  Runtime runtime = {.memory = self.memory,
                     .process_count = plan.process_count,
                     .displacements = allocate_zeroed(process_count * sizeof(int)),
                     .send_buffers = allocate_peer_buffers(process_count, words_per_peer),
                     .receive_buffers = allocate_peer_buffers(process_count, words_per_peer),
                     .pending_gets = allocate_peer_buffers(process_count, words_per_peer),
                     .response_words = allocate_zeroed(process_count * sizeof(int)),
                     .sent_counts = allocate_zeroed(process_count * sizeof(CountMessage)),
                     .received_counts = allocate_zeroed(process_count * sizeof(CountMessage))};
  for (size_t pid = 0; pid < process_count; ++pid)
    runtime.displacements[pid] = (int)(pid * words_per_peer);
  time_cells(&runtime, &self);
  MPI_Finalize();
}
