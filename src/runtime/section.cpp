#include "runtime/section.hpp"

#include <algorithm>

#include "profile/call_sites.hpp"

namespace lpf {

constinit std::array<Section::RegistryShard, 1 << Section::shard_bits> Section::registry_;

Section::Section(Machine& machine, Transport& transport, ProcessPool& pool, std::uint8_t context_id)
    : Context(transport, {context_id, machine.settings.thresholds, profile::format_call_site,
                          machine.has_async_messages()}),
      machine_(machine),
      pool_(pool) {
  RegistryShard& shard = get_shard(static_cast<Context*>(this));
  const std::lock_guard lock(shard.mutex);
  next_in_shard_ = std::exchange(shard.first, this);
}

Section::~Section() {
  RegistryShard& shard = get_shard(static_cast<Context*>(this));
  const std::lock_guard lock(shard.mutex);
  Section** link = &shard.first;
  while (*link != this) link = &(*link)->next_in_shard_;
  *link = next_in_shard_;
  ++shard.destruction_count;
}

bool Section::find_handle(const void* handle) {
  RegistryShard& shard = get_shard(handle);
  const std::lock_guard lock(shard.mutex);
  const Section* section = shard.first;
  while (section != nullptr && static_cast<const Context*>(section) != handle)
    section = section->next_in_shard_;
  if (section == nullptr) return false;
  last_found_ = {handle, shard.destruction_count + 1};
  return true;
}

bool Section::exec(Pid max_nprocs, const SpmdTask& task) {
  if (has_failed()) return set_last_error(get_failure_message()), false;
  if (max_nprocs == 0) raise_error("a section needs at least one process");
  if (task.args.f_size > 0 && task.args.f_symbols == nullptr) {
    raise_error("f_symbols is NULL, but f_size is {}", task.args.f_size);
  }
  const ProgressThread::Pause pause(ProgressThread::get_innermost());
  machine_.calibrate_once();
  return pool_.run_section(std::min(max_nprocs, pool_.get_size()), task,
                           machine_.get_section_body());
}

bool Section::rehook(const SpmdTask& task) {
  return prepare_rehook() &&
         machine_.run_section(endpoint.transport, pool_, task, endpoint.context_id + 1);
}

}  // namespace lpf
