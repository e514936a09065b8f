lpf_add_engine(mpirma dynamic_window.cpp mpirma_transport.cpp plugin.cpp ring_window.cpp window.cpp)
target_link_libraries(engine-mpirma PRIVATE lpf_mpimsg)
