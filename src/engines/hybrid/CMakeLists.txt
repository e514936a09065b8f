lpf_add_engine(hybrid hybrid_transport.cpp node_context.cpp plugin.cpp)
target_link_libraries(engine-hybrid PRIVATE lpf_pthread lpf_shm)
