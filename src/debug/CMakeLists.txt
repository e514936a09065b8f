lpf_add_layer(lpf_validator STATIC validator.cpp LINK lpf_core)
