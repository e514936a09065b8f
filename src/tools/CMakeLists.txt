# The tools spend their time waiting. This compiles faster than -O3, and without the false
# -Wrestrict reports of GCC 12 about std::string.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

foreach(directory common lpfcc lpfrun lpfinfo lpfprobe)
  add_subdirectory(${directory})
endforeach()
