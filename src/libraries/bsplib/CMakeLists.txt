lpf_add_layer(lpf_bsplib OBJECT api.cpp api_classic.cpp bsplib.cpp registrations.cpp transfers.cpp
  unwind.cpp LINK lpf_core)
