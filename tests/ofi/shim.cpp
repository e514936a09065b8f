// Wraps libfabric, so that a real provider has a property of one that needs other hardware.
// OFI_SHIM names the property. Only the objects of shm are changed, since it opens no inner ones.
#include "shim.hpp"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace ofi_shim {

State state;

namespace {

bool has_property(std::string_view name) {
  const char* setting = std::getenv("OFI_SHIM");
  return setting != nullptr && name == setting;
}

/// Replaces the table `operations` by a copy for this kind of object, and keeps the original.
template <typename Table>
struct Patch {
  Table& apply_to(Table*& operations) {
    if (operations != &copy) copy = real = *operations;
    return *(operations = &copy);
  }

  Table real, copy;
};

Patch<fi_ops_fabric> fabric_patch;
Patch<fi_ops_domain> domain_patch;
Patch<fi_ops_mr> registration_patch;
Patch<fi_ops> region_patch;
Patch<fi_ops> endpoint_patch;
Patch<fi_ops_cm> name_patch;
Patch<fi_ops_msg> message_patch;

int register_region(fid* domain, const void* address, size_t size, uint64_t access, uint64_t offset,
                    uint64_t key, uint64_t flags, fid_mr** region, void* context) {
  const int result = registration_patch.real.reg(domain, address, size, access, offset, key, flags,
                                                 region, context);
  if (result != 0) return result;
  fi_ops& operations = region_patch.apply_to((*region)->fid.ops);
  operations.bind = [](fid*, fid*, uint64_t) { return ++state.bound_region_count, 0; };
  operations.control = [](fid*, int, void*) { return 0; };
  operations.close = [](fid* closed) {
    --state.bound_region_count;
    return region_patch.real.close(closed);
  };
  return 0;
}

int get_long_name(fid* endpoint, void* address, size_t* size) {
  const bool does_fit = *size >= long_name_size;
  const int result = does_fit ? name_patch.real.getname(endpoint, address, size) : -FI_ETOOSMALL;
  *size = long_name_size;
  return result;
}

ssize_t send_within_mtu(fid_ep* endpoint, const iovec* ranges, void** descriptors, size_t count,
                        fi_addr_t destination, void* context) {
  std::size_t size = 0;
  for (std::size_t index = 0; index < count; ++index) size += ranges[index].iov_len;
  if (size > 8192) return -FI_EMSGSIZE;
  return message_patch.real.sendv(endpoint, ranges, descriptors, count, destination, context);
}

std::chrono::steady_clock::time_point connect_time;

ssize_t send_when_connected(fid_ep* endpoint, const iovec* ranges, void** descriptors, size_t count,
                            fi_addr_t destination, void* context) {
  if (std::chrono::steady_clock::now() < connect_time) return -FI_EAGAIN;
  return message_patch.real.sendv(endpoint, ranges, descriptors, count, destination, context);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) {
  // As opx, which takes a hardware context for each.
  if (has_property("one_endpoint") && state.endpoint_count > 0) return -FI_EBUSY;
  const int result = domain_patch.real.endpoint(domain, info, endpoint, context);
  if (result != 0) return result;
  ++state.endpoint_count;
  endpoint_patch.apply_to((*endpoint)->fid.ops).close = [](fid* closed) {
    if (state.bound_region_count > 0) return -FI_EBUSY;
    --state.endpoint_count;
    return endpoint_patch.real.close(closed);
  };
  // As ucx.
  if (has_property("long_name")) name_patch.apply_to((*endpoint)->cm).getname = get_long_name;
  // As efa-direct, under another name.
  if (has_property("short_sends")) message_patch.apply_to((*endpoint)->msg).sendv = send_within_mtu;
  // As ofi_rxm on an overloaded host.
  if (has_property("slow_connect")) {
    connect_time = std::chrono::steady_clock::now() + std::chrono::seconds(6);
    message_patch.apply_to((*endpoint)->msg).sendv = send_when_connected;
  }
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  const int result = fabric_patch.real.domain(fabric, info, domain, context);
  if (result != 0) return result;
  domain_patch.apply_to((*domain)->ops).endpoint = open_endpoint;
  // As cxi, whose endpoint does not close while a region is bound to it.
  if (has_property("bound_regions")) {
    info->domain_attr->mr_mode |= FI_MR_ENDPOINT;
    registration_patch.apply_to((*domain)->mr).reg = register_region;
  }
  return 0;
}

fi_info& prepend_copy(fi_info*& list) {
  fi_info* copy = fi_dupinfo(list);
  copy->next = list;
  return *(list = copy);
}

void replace_name(char*& name, const char* new_name) {
  std::free(name);
  name = strdup(new_name);
}

/// As an MPI that has read libfabric's settings before LPF is loaded.
[[gnu::constructor]] void initialize_early() {
  fi_info* list = nullptr;
  if (has_property("early_start") &&
      fi_getinfo(fi_version(), nullptr, nullptr, 0, nullptr, &list) == 0)
    fi_freeinfo(list);
}

}  // namespace
}  // namespace ofi_shim

using namespace ofi_shim;

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const fi_info* hints, fi_info** info) {
  const auto real = reinterpret_cast<decltype(&fi_getinfo)>(dlsym(RTLD_NEXT, "fi_getinfo"));
  // A layered provider calls it too, and returns before LPF's call does.
  static thread_local unsigned depth = 0;
  ++depth;
  const int result = real(version, node, service, flags, hints, info);
  if (--depth > 0 || result != 0) return result;
  state.api_version = version;
  if (has_property("efa_direct")) replace_name(prepend_copy(*info).fabric_attr->name, "efa-direct");
  // As cxi and efa, whose devices differ only in this name.
  if (has_property("two_domains")) replace_name(prepend_copy(*info).domain_attr->name, "second");
  return 0;
}

int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  const auto real = reinterpret_cast<decltype(&fi_fabric)>(dlsym(RTLD_NEXT, "fi_fabric"));
  const int result = real(attr, fabric, context);
  if (result == 0 && std::string_view(attr->name) == "shm")
    fabric_patch.apply_to((*fabric)->ops).domain = open_domain;
  return result;
}
