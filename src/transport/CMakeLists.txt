lpf_add_layer(lpf_transport STATIC bootstrap.cpp buffer.cpp engine.cpp ring_channel.cpp
  shared_heap.cpp LINK lpf_support)

# Separate, so that only the network engines link hwloc.
lpf_add_layer(lpf_rail_plan STATIC local_rails.cpp memlock.cpp rail_plan.cpp LINK lpf_topology)
lpf_add_layer(lpf_rails STATIC multirail_transport.cpp rail_probe.cpp rails.cpp shared_endpoint.cpp
  LINK lpf_rail_plan lpf_transport)
