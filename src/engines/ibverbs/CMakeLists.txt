add_library(lpf_rdma_ports STATIC ports.cpp)
target_link_libraries(lpf_rdma_ports PUBLIC lpf_rail_plan PkgConfig::IBVERBS)

lpf_add_engine(ibverbs completion_queue_pool.cpp connection.cpp device.cpp ibverbs_transport.cpp
  plugin.cpp)
target_link_libraries(engine-ibverbs PRIVATE lpf_rdma_ports lpf_rails)

lpf_add_device_list(ibverbs list_devices.cpp lpf_rdma_ports)
lpf_enable_lto(lpf-devices-ibverbs)
