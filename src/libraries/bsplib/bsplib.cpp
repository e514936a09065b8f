#include "libraries/bsplib/bsplib.hpp"

using namespace lpf;

namespace {

/// A process that sends more bytes may exhaust a peer's memory. The second phase then reports that
/// to all processes, at a cost that is small next to the copying.
constexpr std::size_t second_phase_threshold = mebibyte;

/// Address space for this many gets is reserved; more are allocated on demand.
constexpr std::size_t default_queue_capacity = 4096;

constexpr SyncFlags::UserFlag second_phase_flag = SyncFlags::user_flag_0;
constexpr SyncFlags::UserFlag out_of_memory_flag = SyncFlags::user_flag_1;

}  // namespace

BSPlib::BSPlib(Context& context, bool is_safe, std::size_t max_unbuffered_count)
    : pause_(context.progress_thread.get()),
      pid(context.endpoint.pid),
      nprocs(context.endpoint.nprocs),
      registrations(context.queue, is_safe),
      messages(context.queue),
      context_(context),
      is_safe_(is_safe),
      transfers_(context.queue, max_unbuffered_count) {
  context.queue.resize(std::max(context.queue.get_capacity(), default_queue_capacity));
}

bsplib_err_t BSPlib::add_slow(const bsplib::Request& request, bool is_buffered) {
  return bsplib::translate_exceptions("BSPlib",
                                      [&] { transfers_.add(request, is_buffered, registrations); });
}

bsplib_err_t BSPlib::send_slow(Pid peer, Bytes tag, Bytes payload) {
  return bsplib::translate_exceptions("bsp_send", [&] { messages.send(peer, tag, payload); });
}

void BSPlib::handle_fragment(Pid origin, Bytes fragment) {
  static_cast<void>(transfers_.channel.try_receive_fragment(origin, fragment) ||
                    messages.channel.try_receive_fragment(origin, fragment) ||
                    registrations.channel.try_receive_fragment(origin, fragment));
}

/// Each phase is a superstep of the core.
bsplib_err_t BSPlib::run_phases(const void* call_site) {
  const auto run_phase = [&](Observer* listener, SyncFlags::UserFlag flag, bool is_flag_set) {
    context_.set_call_site(call_site);
    return context_.sync(listener, is_flag_set ? flag : SyncFlags::no_flag,
                         std::exchange(messages.sent_count, 0));
  };
  messages.drop_received();
  registrations.send_changes();
  transfers_.start_first_phase();
  const std::size_t sent_size = transfers_.channel.append_to_send_buffers() +
                                messages.channel.append_to_send_buffers() +
                                registrations.channel.append_to_send_buffers();
  if (!run_phase(this, second_phase_flag,
                 sent_size > second_phase_threshold || transfers_.has_deferred_puts()))
    return BSPLIB_ERR_FATAL;
  const bool has_overflowed = transfers_.channel.has_overflowed() ||
                              messages.channel.has_overflowed() ||
                              registrations.channel.has_overflowed();
  if (!has_overflowed) transfers_.finish_first_phase();
  if (context_.get_last_sync_flags().has_flag(second_phase_flag)) {
    transfers_.start_second_phase();
    if (!run_phase(nullptr, out_of_memory_flag, has_overflowed)) return BSPLIB_ERR_FATAL;
    if (context_.get_last_sync_flags().has_flag(out_of_memory_flag)) {
      transfers_.reset_selected_slots();
      return BSPLIB_ERR_OUT_OF_MEMORY;
    }
  } else if (has_overflowed) {
    throw std::bad_alloc();
  }
  messages.load_received(registrations.get_tag_size());
  return registrations.commit_changes();
}

bsplib_err_t BSPlib::sync(const void* call_site) {
  if (is_terminated_) return BSPLIB_ERR_FATAL;
  bsplib_err_t result = BSPLIB_ERR_FATAL;
  context_.run_or_fail("bsp_sync", [&] { result = run_phases(call_site); });
  is_terminated_ = result == BSPLIB_ERR_FATAL;
  transfers_.clear();
  return result;
}

bsplib_err_t BSPlib::destroy() {
  const bool has_matched = !is_terminated_ && context_.cancel_superstep("ended BSPlib");
  transfers_.remove_slots();
  context_.run_or_fail("bsplib_destroy", [&] {
    const std::vector<lpf_memslot_t> slots = registrations.remove_slots();
    // The eager gets share the core's queue with the program's own messages. After a failure that
    // queue delivers nothing, and peers may still be reading it.
    if (!context_.has_failed()) context_.queue.cancel_eager_gets(slots);
  });
  // Otherwise peers may still be reading the side channels, so the context destroys them later.
  if (has_matched) context_.remove_observer(*this);
  return has_matched ? BSPLIB_SUCCESS : BSPLIB_ERR_FATAL;
}

double BSPlib::get_elapsed_seconds() {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_time_;
  const double min_increment = std::max(1e-12, elapsed_seconds_ * 1e-15);
  return elapsed_seconds_ = std::max(elapsed.count(), elapsed_seconds_ + min_increment);
}
