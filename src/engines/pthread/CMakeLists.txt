lpf_add_layer(lpf_pthread STATIC mailbox_cache.cpp pooled_thread.cpp thread_group.cpp
  thread_launcher.cpp thread_team.cpp thread_transport.cpp
  LINK lpf_shm lpf_topology)
