#include "workload.h"

#include <stdlib.h>

enum { word_bytes = 8, line_bytes = 64, page_stride_threshold = 1 << 20 };

CellLimits get_cell_limits(const Plan* plan) {
  CellLimits limits = {0, 0};
  for (const Cell* cell = plan->cells; cell != plan->cells + plan->cell_count; ++cell) {
    const size_t count = get_block_count(cell, plan->process_count) * cell->count;
    const size_t bytes = get_cell_buffer_size(cell, plan->process_count, plan->has_gaps);
    if (count > limits.count) limits.count = count;
    if (bytes > limits.bytes) limits.bytes = bytes;
  }
  return limits;
}

size_t get_memory_size(const Plan* plan) {
  return page_bytes + 4 * round_up_to_pages(get_cell_limits(plan).bytes);
}

void shuffle(uint32_t* values, size_t count) {
  unsigned short seed[3] = {1, 2, 3};
  for (size_t remaining = count; remaining > 1; --remaining) {
    const size_t index = (size_t)nrand48(seed) % remaining;
    const uint32_t value = values[index];
    values[index] = values[remaining - 1];
    values[remaining - 1] = value;
  }
}

Workload make_workload(const Process* self, unsigned cell_index) {
  const Plan* plan = self->plan;
  const Cell* cell = &plan->cells[cell_index];
  Workload workload = {.cell = *cell,
                       .pid = self->pid,
                       .process_count = plan->process_count,
                       .pattern = make_pattern(cell, self->pid, plan->process_count),
                       .memory = self->memory,
                       .destination_pitch = get_destination_pitch(cell, plan->has_gaps),
                       .stride = word_bytes,
                       // Distinct stamps, so that data of an earlier cell fails the check.
                       .superstep = (uint64_t)(cell_index + 1) << 40};
  const size_t count = cell->count;
  const size_t buffer_size =
      round_up_to_pages(get_cell_buffer_size(cell, plan->process_count, plan->has_gaps));
  for (size_t buffer = 0; buffer < 2; ++buffer) {
    workload.sources[buffer] = page_bytes + buffer * buffer_size;
    workload.destinations[buffer] = page_bytes + (2 + buffer) * buffer_size;
  }
  workload.ordered_offsets = allocate_pages(2 * count * sizeof *workload.ordered_offsets);
  workload.shuffled_offsets = workload.ordered_offsets + count;
  const size_t target_pitch = cell->kind == get_cell ? cell->size : workload.destination_pitch;
  for (size_t i = 0; i < count; ++i) {
    workload.ordered_offsets[i] = workload.shuffled_offsets[i] = (uint32_t)(i * target_pitch);
  }
  shuffle(workload.shuffled_offsets, count);
  return workload;
}

void free_workload(Workload* workload) {
  free_pattern(&workload->pattern);
  free(workload->ordered_offsets);
}

void use_sparse_stride(Workload* workload) {
  workload->stride = workload->cell.size >= page_stride_threshold ? page_bytes : line_bytes;
}

// A word holds the stamp of its superstep and source process, plus its offset on the shuffled side.
// Origin and target can then both traverse their memory sequentially.
uint64_t make_stamp(uint64_t superstep, unsigned source) {
  return superstep * 0x9e3779b97f4a7c15U + ((uint64_t)source << 32);
}

/// The block index distinguishes the blocks of a source that is several of the neighbours.
static uint64_t make_block_stamp(uint64_t superstep, unsigned source, unsigned destination_index) {
  return make_stamp(superstep, source) + ((uint64_t)destination_index << 48);
}

static void write_block(const Workload* workload, uint64_t* words, uint64_t base) {
  const size_t count = workload->cell.count, size = workload->cell.size, stride = workload->stride;
  const uint32_t* offsets =
      workload->cell.kind == get_cell ? workload->ordered_offsets : workload->shuffled_offsets;
  if (size == word_bytes) {  // A separate loop, so that it is vectorised.
    for (size_t i = 0; i < count; ++i) words[i] = base + offsets[i];
    return;
  }
  for (size_t i = 0; i < count; ++i, words += size / word_bytes) {
    for (size_t offset = 0; offset < size; offset += stride)
      words[offset / word_bytes] = base + offsets[i] + offset;
  }
}

void write_sources(const Workload* workload, uint64_t superstep) {
  const CellPattern* pattern = &workload->pattern;
  char* block = workload->memory + workload->sources[superstep % 2];
  for (unsigned index = 0; index < pattern->outgoing_count; ++index) {
    write_block(
        workload, (uint64_t*)block,
        make_block_stamp(superstep, workload->pid, pattern->outgoing[index].destination_index));
    block += workload->cell.count * workload->cell.size;
  }
}

static bool is_block_correct(const Workload* workload, const uint64_t* words, uint64_t base) {
  const size_t count = workload->cell.count, size = workload->cell.size, stride = workload->stride;
  const size_t pitch = workload->destination_pitch;
  const uint32_t* offsets =
      workload->cell.kind == get_cell ? workload->shuffled_offsets : workload->ordered_offsets;
  uint64_t mismatch_bits = 0;
  // Messages of one word have a loop for each pitch, so that it is vectorised.
  if (pitch == word_bytes) {
    for (size_t i = 0; i < count; ++i) mismatch_bits |= words[i] ^ (base + offsets[i]);
  } else if (size == word_bytes) {
    for (size_t i = 0; i < count; ++i) mismatch_bits |= words[2 * i] ^ (base + offsets[i]);
  } else {
    for (size_t i = 0; i < count; ++i, words += pitch / word_bytes) {
      for (size_t offset = 0; offset < size; offset += stride) {
        mismatch_bits |= words[offset / word_bytes] ^ (base + offsets[i] + offset);
      }
    }
  }
  return mismatch_bits == 0;
}

void check_destinations(const Workload* workload) {
  const Cell* cell = &workload->cell;
  const char* block = workload->memory + workload->destinations[workload->superstep % 2];
  for (unsigned index = 0; index < workload->pattern.incoming_count; ++index) {
    const unsigned source = workload->pattern.source_pids[index];
    if (!is_block_correct(workload, (const uint64_t*)block,
                          make_block_stamp(workload->superstep, source, index))) {
      fail("process %u has wrong data from process %u after %zu %s of %zu bytes", workload->pid,
           source, cell->count, cell->kind == get_cell ? "gets" : "puts", cell->size);
    }
    block += cell->count * workload->destination_pitch;
  }
}
