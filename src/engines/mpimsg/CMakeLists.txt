# mpirma falls back on it.
lpf_add_layer(lpf_mpimsg STATIC mpimsg_transport.cpp LINK lpf_mpi)

lpf_add_engine(mpimsg plugin.cpp)
target_link_libraries(engine-mpimsg PRIVATE lpf_mpimsg)
