#include "engines/ibverbs/device.hpp"

#include <algorithm>
#include <new>

namespace lpf::verbs {
namespace {

constexpr std::size_t max_buffer_budget = 4096 * mebibyte;

ibv_mr* register_region(const Device& device, std::span<std::byte> bytes, int access_flags) {
  // The macro only keeps optional flags from a libibverbs that is older than LPF needs.
  return (ibv_reg_mr)(device.domain.get(), bytes.data(), bytes.size(), access_flags);
}

}  // namespace

Device::Device(PortSelection port_selection, std::size_t rail_count, Pid first_tag, bool verbose)
    : selection(std::move(port_selection)),
      must_flush_writes(rail_count > 1),
      tag_offset(first_tag),
      is_verbose(verbose) {
  // Since Linux 5.12 a child gets copies of pinned pages. Before, the parent could lose them to the
  // child (ibv_is_fork_initialized(3)). The call fails, harmlessly, once MPI has registered memory.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
  context = open_device(selection.port.device_name);
  domain.reset(check_not_null(ibv_alloc_pd(context.get()), "ibv_alloc_pd"));
  const std::size_t limit = get_memlock_limit().value_or(SIZE_MAX) / rail_count;
  buffer_budget = std::min(limit / 2, max_buffer_budget);
  slot_budget = limit - buffer_budget;
}

RegisteredBuffer::RegisteredBuffer(const Device& device, std::size_t size,
                                   const BufferConfig& config)
    : pages(map_pages(size, MAP_PRIVATE | MAP_ANONYMOUS)) {
  if (!pages) throw std::bad_alloc();
  madvise(pages.get(), size, MADV_DONTFORK);
  region.reset(
      register_region(device, {pages.get(), size},
                      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE));
  if (region) return;
  raise_error("cannot register communication buffers, for which LPF needs at least {} KiB: {}",
              config.total_size / kibibyte, format_memlock_error());
}

BounceBufferPool::BounceBufferPool(const Device& device, const BufferConfig& config)
    : buffer_size(config.bounce_buffer_size),
      memory(device, BufferConfig::bounce_buffer_count * buffer_size, config) {
  for (std::size_t index = 0; index < BufferConfig::bounce_buffer_count; ++index)
    free_buffers.push_back(memory.pages.get() + index * buffer_size);
}

const ibv_mr* SlotRegistrationCache::find_region(MemoryHandle* memory, Bytes part, Access access) {
  if (memory == nullptr || part.size() < min_registered_size) return nullptr;
  const auto* region = static_cast<SlotRegistrationCache*>(memory)->find_registration(part, access);
  return region == nullptr ? nullptr : region->get();
}

std::size_t SlotRegistrationCache::get_locked_size(std::size_t size) const {
  return range.device != nullptr ? 0 : size + std::size_t{2} * getpagesize();
}

SlotRegion SlotRegistrationCache::register_range(std::span<std::byte> bytes, Access access) {
  if (access == Access::read && !may_retry_read_only_) return {};
  may_retry_read_only_ = false;
  const std::size_t locked_size = get_locked_size(bytes.size());
  // Other threads share the budget.
  std::size_t budget = device_->slot_budget;
  do {
    if (budget < locked_size) return {};
  } while (!device_->slot_budget.compare_exchange_weak(budget, budget - locked_size));

  // A slot is read only after a later completion, which makes the bytes visible in any order.
  int flags = IBV_ACCESS_RELAXED_ORDERING | (range.is_global ? IBV_ACCESS_REMOTE_READ : 0);
  if (access == Access::write)
    flags |= IBV_ACCESS_LOCAL_WRITE | (range.is_global ? IBV_ACCESS_REMOTE_WRITE : 0);
  ibv_mr* region = range.device != nullptr ? register_gpu_range(bytes, flags)
                                           : register_region(*device_, bytes, flags);
  if (region != nullptr) return {region, {device_, locked_size}};
  may_retry_read_only_ = range.device == nullptr && errno != ENOMEM;
  device_->slot_budget += locked_size;
  return {};
}

ibv_mr* SlotRegistrationCache::register_gpu_range(std::span<std::byte> bytes,
                                                  int access_flags) const {
  const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
  const std::size_t page_size = getpagesize();
  const std::size_t page_offset = address % page_size;
  const std::size_t page_count = (page_offset + bytes.size() + page_size - 1) / page_size;
  const auto [descriptor, offset] =
      range.device->export_pages({bytes.data() - page_offset, page_count * page_size});
  // The region keeps the dma-buf alive.
  const FileDescriptor dma_buf(descriptor);
  ibv_mr* region = dma_buf ? ibv_reg_dmabuf_mr(device_->domain.get(), offset + page_offset,
                                               bytes.size(), address, descriptor, access_flags)
                           : nullptr;
  const char* method = "by dma-buf";
  if (region == nullptr) {
    region = register_region(*device_, bytes, access_flags);
    method = region != nullptr
                 ? "as peer memory"
                 : "through staging buffers, since neither dma-buf nor peer memory works";
  }
  if (device_->is_verbose)
    log_info("{} reaches device memory {}", device_->selection.port.name, method);
  return region;
}

}  // namespace lpf::verbs
