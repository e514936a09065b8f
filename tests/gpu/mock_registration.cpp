// Lets the real verbs stack register the mock's memory, as a GPU's kernel driver would.
#include <infiniband/verbs.h>

#include "mock_memory.hpp"

#undef ibv_reg_mr

namespace {

ibv_mr* register_region(ibv_pd* domain, const void* address, std::size_t size, int access) {
  static const auto real_reg_mr =
      reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(dlsym(RTLD_NEXT, "ibv_reg_mr_iova2"));
  auto* nic_address = static_cast<std::byte*>(const_cast<void*>(address));
  if (mock_gpu::Memory* memory = mock_gpu::find_allocation(address)) {
    if (memory->nic_pages.empty()) {
      memory->nic_pages.resize(memory->size / sizeof(mock_gpu::Memory::Page));
      memory->copy_to_nic();
    }
    nic_address = memory->get_nic_bytes() + (nic_address - memory->start);
  }
  return real_reg_mr(domain, nic_address, size, reinterpret_cast<std::uintptr_t>(address), access);
}

}  // namespace

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  if (mock_gpu::find_allocation(addr) != nullptr && !mock_gpu::has_feature("peer_memory")) {
    errno = EFAULT;
    return nullptr;
  }
  return register_region(pd, addr, length, access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int /*fd*/,
                          int access) {
  const auto* address = reinterpret_cast<const std::byte*>(iova);
  if (mock_gpu::find_allocation(address)->start + offset != address) std::abort();
  return register_region(pd, address, length, access);
}
