lpf_add_layer(lpf_shm STATIC cma_channel.cpp fd_passing.cpp mailbox.cpp peer_heaps.cpp shared_segment.cpp
  shm_transport.cpp LINK lpf_transport)
