// The only source of liblpf_debug.a and libbsplib.a, whose code is part of the superstep and so in
// liblpf. Build scripts link these names, and the compiler wrappers select headers by them.

#include <lpf/core.h>
