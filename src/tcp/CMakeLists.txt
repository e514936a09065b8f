lpf_add_layer(lpf_tcp OBJECT bootstrap_server.cpp connection.cpp key.cpp monitored_transport.cpp
  protocol.cpp tcp_bootstrap.cpp LINK lpf_transport PkgConfig::SODIUM)

lpf_add_plugin(join-tcp)
target_link_libraries(join-tcp PRIVATE lpf_tcp)
