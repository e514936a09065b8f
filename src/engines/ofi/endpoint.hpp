#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <map>
#include <string>

#include "engines/ofi/providers.hpp"
#include "transport/transport.hpp"

namespace lpf::ofi {

struct FidCloser {
  void operator()(auto* object) const noexcept { fi_close(&object->fid); }
};

template <typename Object>
using Fid = std::unique_ptr<Object, FidCloser>;

/// Shared by the objects that were opened in it, since a slot may outlive the endpoint.
struct Domain {
  explicit Domain(const fi_info& provider_info);

  Info info;
  Fid<fid_fabric> fabric;
  Fid<fid_domain> domain;
  /// The open ones, by address.
  std::map<fid_mr*, Fid<fid_mr>> regions;
};

/// Closes a region, unless Endpoint::close() has.
struct RegionCloser {
  void operator()(fid_mr* region) const { domain->regions.erase(region); }

  std::shared_ptr<Domain> domain;
};

/// Added to remote addresses, since they may be offsets, and 0 means that there is no RMA access.
inline constexpr std::uint64_t remote_address_bias = 1;

/// Registered memory; false if the registration has failed.
struct Registration {
  std::unique_ptr<fid_mr, RegionCloser> region;
  Bytes bytes;

  explicit operator bool() const { return region != nullptr; }
  [[nodiscard]] void* get_local_descriptor() const {
    return region ? fi_mr_desc(region.get()) : nullptr;
  }
  [[nodiscard]] RemoteDescriptor get_remote_descriptor(const std::byte* address) const;
};

/// A reliable endpoint with its own domain, for one thread.
class Endpoint {
 public:
  explicit Endpoint(const fi_info& provider_info);

  [[nodiscard]] const fi_info& get_info() const { return *domain_->info; }
  [[nodiscard]] fid_ep* get_handle() const { return endpoint_.get(); }
  [[nodiscard]] fid_cq* get_completion_queue() const { return completion_queue_.get(); }
  [[nodiscard]] bool has_mr_mode(int mode) const {
    return (get_info().domain_attr->mr_mode & mode) != 0;
  }

  [[nodiscard]] std::string get_address() const;

  /// Throws unless `address`, of process `pid`, has this endpoint's format.
  void check_address(Pid pid, const std::string& address) const;
  [[nodiscard]] fi_addr_t insert_address(Pid pid, const std::string& address);

  /// With a random key, unless the provider chooses the keys.
  [[nodiscard]] Registration register_memory(Bytes bytes, std::uint64_t access) const;

  /// Cancels all operations, including those of peers on local memory.
  void close();

 private:
  std::shared_ptr<Domain> domain_;
  Fid<fid_cq> completion_queue_;
  Fid<fid_av> address_vector_;
  Fid<fid_ep> endpoint_;
};

}  // namespace lpf::ofi
