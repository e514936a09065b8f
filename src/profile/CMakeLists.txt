lpf_add_layer(lpf_profile STATIC call_sites.cpp profile_data.cpp profiler.cpp watchdog.cpp
  LINK lpf_core lpf_cost)

if(LPF_HAVE_VIEWS)
  lpf_add_plugin(profile-views profile_data.cpp output/json.cpp output/plugin.cpp
    output/report.cpp output/summary.cpp output/symbolizer.cpp)
  target_link_libraries(profile-views PRIVATE lpf_support nlohmann_json::nlohmann_json PkgConfig::LIBDW)
endif()
