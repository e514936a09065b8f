// The mpimsg engine: MPI's sends and receives only.

#include "engines/mpimsg/mpimsg_transport.hpp"
#include "engines/registry.hpp"
#include "support/error.hpp"

void lpf_create_transports(const lpf::EngineContext& context, lpf::Transports& transports) {
  const auto communicator = lpf::mpi::create_communicator(context);
  lpf::run_collectively(context.bootstrap, [&] {
    int level = 0;
    LPF_MPI(MPI_Query_thread, &level);
    if (level < MPI_THREAD_MULTIPLE &&
        lpf::find_engine(context.settings.engine)->has_async_messages) {
      lpf::raise_error(
          "a progress thread calls MPI, which needs MPI_THREAD_MULTIPLE; ask MPI_Init_thread for "
          "it, or use lpfrun -network ofi");
    }
  });
  for (lpf::Pid index = 0; index < context.layout.get_thread_count(context.bootstrap.rank); ++index)
    transports.push_back(std::make_unique<lpf::mpi::MpimsgTransport>(context, communicator, index));
}
