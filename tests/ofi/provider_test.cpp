// The ofi engine's calls of libfabric, in this process. See shim.cpp.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "engines/ofi/endpoint.hpp"
#include "shim.hpp"
#include "transport/local_rails.hpp"

namespace lpf::ofi {
namespace {

class Provider : public testing::Test {
 protected:
  /// Like cxi and efa, shm has no IP address.
  static std::vector<ProviderInfo> query_shm(const char* property) {
    setenv("OFI_SHIM", property, 1);
    const ProviderEnvironment environment;
    std::vector<ProviderInfo> providers = query_providers();
    std::erase_if(providers, [](const auto& each) { return !each.name.starts_with("shm"); });
    return providers;
  }

  void SetUp() override {
    setenv("FI_PROVIDER", "shm", 1);
    if (query_shm("").empty()) GTEST_SKIP() << "libfabric has no shm provider";
  }
};

TEST_F(Provider, EfaDirectIsSkipped) {
  const auto providers = query_shm("efa_direct");
  ASSERT_EQ(providers.size(), 1);
  EXPECT_EQ(providers[0].fabric, "shm");
}

TEST_F(Provider, DomainsWithoutAnAddressAreDifferentDevices) {
  const auto devices = to_network_devices(query_shm("two_domains"));
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(plan_rails({{"host", devices}}, 8).front(), (RailGroup{{0}, {1}}));
}

/// Exits with the number of rails that `device` may have under a memlock limit of 64 KiB.
[[noreturn]] void exit_with_max_rail_count(const NetworkDevice& device) {
  constexpr uid_t unprivileged_uid = 65534;
  const rlimit limit{64 * kibibyte, 64 * kibibyte};
  // This drops CAP_IPC_LOCK, and fails only where the process cannot have it.
  [[maybe_unused]] const int status = seteuid(unprivileged_uid);
  setrlimit(RLIMIT_MEMLOCK, &limit);
  _exit(static_cast<int>(get_max_rail_count(device, Settings())));
}

TEST_F(Provider, MemlockLimitsTheRailCountOnlyIfBuffersAreRegistered) {
  const auto providers = query_shm("");
  EXPECT_EXIT(exit_with_max_rail_count(to_network_devices(providers).at(0)),
              testing::ExitedWithCode(8), "");
  providers.at(0).info->domain_attr->mr_mode |= FI_MR_LOCAL;
  EXPECT_EXIT(exit_with_max_rail_count(to_network_devices(providers).at(0)),
              testing::ExitedWithCode(1), "");
}

TEST_F(Provider, ApiVersionIsThatOfTheHeaderUpTo118) {
  const std::uint32_t header_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
  EXPECT_EQ(ofi_shim::state.api_version,
            std::min<std::uint32_t>(header_version, FI_VERSION(1, 18)));
}

TEST_F(Provider, AddressMayBeLong) {
  const Endpoint endpoint(*query_shm("long_name").at(0).info);
  EXPECT_EQ(endpoint.get_address().size(), ofi_shim::long_name_size);
}

TEST_F(Provider, EndpointClosesWhileASlotIsRegistered) {
  const std::vector<std::byte> slot(4096);
  Endpoint endpoint(*query_shm("bound_regions").at(0).info);
  {
    const Registration registration = endpoint.register_memory(slot, FI_REMOTE_READ);
    EXPECT_EQ(ofi_shim::state.bound_region_count, 1);
    endpoint.close();
    EXPECT_EQ(ofi_shim::state.endpoint_count, 0);
  }
  EXPECT_EQ(ofi_shim::state.bound_region_count, 0);
}

TEST_F(Provider, EnvironmentKeepsTheMonitorAndTheUsersValuesAndIsRestored) {
  setenv("FI_OFI_RXM_SAR_LIMIT", "1", 1);
  unsetenv("FI_MR_CACHE_MONITOR");
  unsetenv("FI_MR_CACHE_MAX_COUNT");
  {
    const ProviderEnvironment environment;
    EXPECT_STREQ(std::getenv("FI_MR_CACHE_MAX_COUNT"), "0");
    EXPECT_EQ(std::getenv("FI_MR_CACHE_MONITOR"), nullptr);
  }
  EXPECT_EQ(std::getenv("FI_MR_CACHE_MAX_COUNT"), nullptr);
  EXPECT_STREQ(std::getenv("FI_OFI_RXM_SAR_LIMIT"), "1");
}

TEST(SendCompletion, IsAcknowledgedOnlyIfTheProviderMayRetainTheBytes) {
  unsetenv("FI_PROVIDER");
  const ProviderEnvironment environment;
  for (const ProviderInfo& provider : query_providers()) {
    const bool has_flag = (provider.info->tx_attr->op_flags & FI_TRANSMIT_COMPLETE) != 0;
    // Like opx and psm3, it retransmits in the calling thread.
    if (provider.name.starts_with("udp;ofi_rxd")) {
      EXPECT_TRUE(has_flag);
    } else if (provider.name.starts_with("tcp,") || provider.name.starts_with("net,")) {
      EXPECT_FALSE(has_flag) << provider.name;
    }
  }
}

}  // namespace
}  // namespace lpf::ofi
