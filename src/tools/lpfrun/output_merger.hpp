#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "tools/common/child_process.hpp"

namespace lpf::tools {

/// Copies several sources to one descriptor, in order of arrival and without mixing their lines.
/// It has a thread of its own, so that a slow reader does not delay the forwarding of signals.
/// When a write fails it closes the sources, whose writers then get SIGPIPE.
class OutputMerger {
 public:
  /// The thread shares the object, since it may be blocked when lpfrun exits.
  [[nodiscard]] static std::shared_ptr<OutputMerger> start(int destination) {
    std::shared_ptr<OutputMerger> merger(new OutputMerger(destination));
    std::packaged_task<int()> task([merger] { return merger->copy_sources(); });
    merger->result_ = task.get_future();
    std::thread(std::move(task)).detach();
    return merger;
  }

  /// `input` is a pipe or a socket.
  void add_source(FileDescriptor input, bool is_ordered = false) {
    const std::lock_guard lock(mutex_);
    if (has_stopped_) return;
    Source& source = sources_.emplace_back(Source{std::move(input), is_ordered});
    watch_descriptor(EPOLL_CTL_ADD, source.input, &source);
  }

  /// Returns the write end of a new source. Among such sources, writes keep their order.
  [[nodiscard]] FileDescriptor create_ordered_source() {
    Pipe pipe = create_pipe();
    fcntl(pipe.write_end.get(), F_SETFL, O_DIRECT);
    fcntl(pipe.write_end.get(), F_SETPIPE_SZ, ordered_pipe_size);
    add_source(std::move(pipe.read_end), true);
    return std::move(pipe.write_end);
  }

  /// Ends the copying once the ordered sources are closed, and the others closed or idle. The
  /// result is the errno of the write that failed, or 0. Call it once.
  [[nodiscard]] std::future<int> finish() {
    eventfd_write(finish_request_.get(), 1);
    return std::move(result_);
  }

 private:
  /// How long an unfinished line, such as a prompt, delays the other sources. Also how long finish
  /// waits for a source that a daemon of the launcher, or a lost host, keeps open.
  static constexpr std::chrono::seconds idle_timeout{1};

  /// A read of this size is part of a long line, not of a progress bar, and renews the timeout.
  static constexpr size_t long_line_fragment_size = 1024;

  /// A source that waits for the line owner is not read beyond this many bytes.
  static constexpr size_t max_pending_size = 4 * pipe_capacity;

  /// An ordered source is a pipe in packet mode with capacity for one write. So the order in which
  /// the pipes become readable is that of all writes.
  static constexpr int ordered_pipe_size = 1;

  /// Such a pipe makes its writer wait at every line. So it is enlarged after this many consecutive
  /// reads, or when the sources alternate more often than this in a second.
  static constexpr unsigned max_consecutive_read_count = 256;
  static constexpr unsigned max_alternation_count = 2048;
  static constexpr int enlarged_pipe_size = 1 << 20;

  struct Source {
    FileDescriptor input;  ///< Empty after its end.
    bool is_ordered;
    bool is_enlarged = false;
    std::string pending = {};
  };

  explicit OutputMerger(int destination) : destination_(destination) {
    watch_descriptor(EPOLL_CTL_ADD, finish_request_, nullptr);
  }

  int copy_sources() {
    bool is_finishing = false;
    while (error_ == 0 && !(is_finishing && !has_open_source(false))) {
      auto deadline = is_finishing ? Clock::now() + idle_timeout : Clock::time_point::max();
      if (!queue_.empty()) deadline = line_deadline_;
      epoll_event event{};
      const int count = epoll_wait(epoll_.get(), &event, 1, get_poll_timeout(deadline));
      if (count < 0) continue;  // EINTR, after SIGSTOP.
      if (count == 0) {
        if (is_finishing && queue_.empty() && !has_open_source(true)) break;
        line_owner_ = nullptr;
      } else if (event.data.ptr == nullptr) {
        is_finishing = true;
      } else {
        Source& source = *static_cast<Source*>(event.data.ptr);
        adapt_pipe_sizes(source);
        read_source(source);
      }
      write_queue();
    }
    const std::lock_guard lock(mutex_);
    has_stopped_ = true;
    sources_.clear();
    return error_;
  }

  /// Edge-triggered, so that epoll reports the sources in the order in which they became readable.
  /// EPOLL_CTL_MOD reports one again if it still is.
  void watch_descriptor(int operation, const FileDescriptor& input, Source* source) const {
    epoll_event event{EPOLLIN | EPOLLET, {source}};
    if (epoll_ctl(epoll_.get(), operation, input.get(), &event) != 0) raise_errno("epoll_ctl");
  }

  bool has_open_source(bool must_be_ordered) {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(sources_, [&](const Source& source) {
      return source.input && (source.is_ordered || !must_be_ordered);
    });
  }

  /// Call before reading `source`.
  void adapt_pipe_sizes(Source& source) {
    if (const auto now = Clock::now(); now - interval_start_ > std::chrono::seconds(1)) {
      interval_start_ = now;
      alternation_count_ = 0;
    }
    if (Source* previous = std::exchange(last_source_, &source); previous != &source) {
      consecutive_read_count_ = 0;
      if (++alternation_count_ <= max_alternation_count && previous && previous->is_enlarged) {
        // The remainder of a burst is taken to precede the output that interrupts it.
        if (get_unread_size(previous->input.get()) > 0) read_source(*previous);
        previous->is_enlarged = fcntl(previous->input.get(), F_SETPIPE_SZ, ordered_pipe_size) < 0;
      }
    }
    const bool is_busy = ++consecutive_read_count_ > max_consecutive_read_count ||
                         alternation_count_ > max_alternation_count;
    if (is_busy && source.is_ordered && !std::exchange(source.is_enlarged, true))
      fcntl(source.input.get(), F_SETPIPE_SZ, enlarged_pipe_size);
  }

  /// All packets that the source has now; empty at its end.
  std::string read_packets(const Source& source) {
    std::string bytes;
    const size_t unread_size = get_unread_size(source.input.get());
    do {
      const ssize_t size = read(source.input.get(), buffer_.data(), buffer_.size());
      if (size <= 0) break;
      bytes.append(buffer_.data(), static_cast<size_t>(size));
    } while (bytes.size() < unread_size);
    return bytes;
  }

  void read_source(Source& source) {
    if (source.pending.size() >= max_pending_size) return;
    const std::string packets = read_packets(source);
    std::string_view bytes = packets;
    if (bytes.empty()) source.input = FileDescriptor();
    std::string_view line_rest;
    if (&source == line_owner_) {
      const size_t newline = bytes.find('\n');
      line_rest = bytes.substr(0, newline == bytes.npos ? newline : newline + 1);
      bytes.remove_prefix(line_rest.size());
      if (newline != bytes.npos || !source.input) line_owner_ = nullptr;
    }
    if (source.pending.empty() && !bytes.empty()) queue_.push_back(&source);
    source.pending += bytes;
    if (source.input && source.pending.size() < max_pending_size) {
      watch_descriptor(EPOLL_CTL_MOD, source.input, &source);
    }
    write_output(line_rest);
    if (line_rest.size() >= long_line_fragment_size) line_deadline_ = Clock::now() + idle_timeout;
  }

  /// Afterwards the queue is empty, unless a source owns the line.
  void write_queue() {
    while (line_owner_ == nullptr && !queue_.empty()) {
      Source& source = *queue_.front();
      queue_.pop_front();
      const std::string bytes = std::exchange(source.pending, {});
      write_output(bytes);
      if (!source.input) continue;
      if (bytes.size() >= max_pending_size) watch_descriptor(EPOLL_CTL_MOD, source.input, &source);
      if (!bytes.ends_with('\n')) line_owner_ = &source;
      line_deadline_ = Clock::now() + idle_timeout;
    }
  }

  void write_output(std::string_view bytes) {
    if (error_ == 0 && !write_all(destination_, bytes)) error_ = errno;
  }

  const int destination_;
  const FileDescriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  const FileDescriptor finish_request_{eventfd(0, EFD_CLOEXEC)};
  std::future<int> result_;

  std::mutex mutex_;  ///< For the next two members; the later ones belong to the thread.
  std::list<Source> sources_;
  bool has_stopped_ = false;

  std::deque<Source*> queue_;     ///< The sources with pending bytes.
  Source* line_owner_ = nullptr;  ///< The source whose line is partly written.
  Clock::time_point line_deadline_;
  Source* last_source_ = nullptr;
  unsigned consecutive_read_count_ = 0;
  unsigned alternation_count_ = 0;
  Clock::time_point interval_start_;
  int error_ = 0;
  std::array<char, pipe_capacity> buffer_{};
};

}  // namespace lpf::tools
