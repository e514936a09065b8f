#pragma once

/// A static destructor of this shared library writes "complete" to the file log.`pid`, and leaves
/// the flush to exit. It is slow, except in the address space of process 0.
void write_log_at_exit(unsigned pid);
