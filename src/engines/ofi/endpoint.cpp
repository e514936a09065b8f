#include "engines/ofi/endpoint.hpp"

#include <netinet/in.h>
#include <rdma/fi_cm.h>

#include <algorithm>

#include "support/serialize.hpp"
#include "support/sockets.hpp"

namespace lpf::ofi {
namespace {

/// Calls `open(arguments..., &object, context)`, the form of all of libfabric's constructors.
template <typename Object, typename Open, typename... Arguments>
Fid<Object> open_fid(const char* call, Open open, Arguments... arguments) {
  Object* object = nullptr;
  check_result(open(arguments..., &object, nullptr), call);
  return Fid<Object>(object);
}

}  // namespace

Domain::Domain(const fi_info& provider_info)
    : info(fi_dupinfo(&provider_info)),
      fabric(open_fid<fid_fabric>("fi_fabric", fi_fabric, provider_info.fabric_attr)),
      domain(open_fid<fid_domain>("fi_domain", fi_domain, fabric.get(), info.get())) {}

RemoteDescriptor Registration::get_remote_descriptor(const std::byte* address) const {
  const fi_info& info = *region.get_deleter().domain->info;
  const bool is_virtual = (info.domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
  const std::uint64_t remote_address =
      is_virtual ? RemoteDescriptor::from_pointer(address).address : address - bytes.data();
  return {remote_address + remote_address_bias, fi_mr_key(region.get())};
}

Endpoint::Endpoint(const fi_info& provider_info)
    : domain_(std::make_shared<Domain>(provider_info)) {
  fid_domain* domain = domain_->domain.get();
  fi_cq_attr cq_attributes{};
  cq_attributes.format = FI_CQ_FORMAT_MSG;
  fi_av_attr av_attributes{};
  completion_queue_ = open_fid<fid_cq>("fi_cq_open", fi_cq_open, domain, &cq_attributes);
  address_vector_ = open_fid<fid_av>("fi_av_open", fi_av_open, domain, &av_attributes);
  endpoint_ = open_fid<fid_ep>("fi_endpoint", fi_endpoint, domain, domain_->info.get());
  LPF_OFI(fi_ep_bind, get_handle(), &completion_queue_->fid, FI_TRANSMIT | FI_RECV);
  LPF_OFI(fi_ep_bind, get_handle(), &address_vector_->fid, 0);
  LPF_OFI(fi_enable, get_handle());
}

std::string Endpoint::get_address() const {
  std::string address(FI_NAME_MAX, '\0');
  std::size_t size = address.size();
  int result = fi_getname(&endpoint_->fid, address.data(), &size);
  if (result == -FI_ETOOSMALL) {
    address.resize(size);
    result = fi_getname(&endpoint_->fid, address.data(), &size);
  }
  check_result(result, "fi_getname");
  address.resize(size);
  return address;
}

void Endpoint::check_address(Pid pid, const std::string& address) const {
  const std::uint32_t format = get_info().addr_format;
  // fi_av_insert takes no length, and reads as many bytes as the format has.
  bool is_valid =
      format == FI_ADDR_STR ? address.ends_with('\0') : address.size() == get_address().size();
  if (is_valid && (format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6)) {
    const auto prefix = from_bytes<sockaddr_in>(address);
    is_valid = prefix.sin_family == (format == FI_SOCKADDR_IN ? AF_INET : AF_INET6) &&
               prefix.sin_port != 0;
  }
  if (!is_valid) {
    raise_error("the address of process {} is invalid for the provider {}", pid,
                get_info().fabric_attr->prov_name);
  }
}

fi_addr_t Endpoint::insert_address(Pid pid, const std::string& address) {
  fi_addr_t inserted = FI_ADDR_NOTAVAIL;
  if (fi_av_insert(address_vector_.get(), address.data(), 1, &inserted, 0, nullptr) != 1)
    raise_error("fi_av_insert failed for the address of process {}", pid);
  return inserted;
}

Registration Endpoint::register_memory(Bytes bytes, std::uint64_t access) const {
  const std::size_t key_size = std::clamp<std::size_t>(get_info().domain_attr->mr_key_size, 1, 8);
  const std::uint64_t key = generate_random_value<std::uint64_t>() >> (64 - 8 * key_size);
  fid_mr* region = nullptr;
  if (fi_mr_reg(domain_->domain.get(), bytes.data(), bytes.size(), access, 0, key, 0, &region,
                nullptr) != 0) {
    return {};
  }
  domain_->regions.emplace(region, region);
  Registration registration{{region, RegionCloser{domain_}}, bytes};
  if (has_mr_mode(FI_MR_ENDPOINT) &&
      (fi_mr_bind(region, &endpoint_->fid, 0) != 0 || fi_mr_enable(region) != 0)) {
    return {};
  }
  return registration;
}

void Endpoint::close() {
  // The endpoint does not close while a region is bound to it (fi_mr(3)).
  if (has_mr_mode(FI_MR_ENDPOINT)) domain_->regions.clear();
  endpoint_.reset();
}

}  // namespace lpf::ofi
