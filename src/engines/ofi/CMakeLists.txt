lpf_add_layer(lpf_ofi STATIC endpoint.cpp message_streams.cpp ofi_transport.cpp providers.cpp
  request_pool.cpp LINK lpf_rails PkgConfig::LIBFABRIC)

lpf_add_engine(ofi plugin.cpp)
target_link_libraries(engine-ofi PRIVATE lpf_ofi)
lpf_add_device_list(ofi list_devices.cpp lpf_ofi)
lpf_enable_lto(lpf-devices-ofi)
