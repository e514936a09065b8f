#pragma once

namespace bench {

/// What counting.cpp times.
enum class CountingKind {
  ping_pong,       ///< A put and a counting sync, against MPI_Send and MPI_Recv.
  memory_polling,  ///< The same, but the receiver makes no LPF call.
  lock,            ///< Lock, get, put and unlock, against MPI_Win_lock on user memory.
};

}  // namespace bench
