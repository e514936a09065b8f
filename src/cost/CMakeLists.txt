lpf_add_layer(lpf_cost STATIC
  calibration.cpp calibration_file.cpp cost_functions.cpp cost_model.cpp superstep_benchmark.cpp
  LINK lpf_support)
