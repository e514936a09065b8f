// A mock libibverbs for LD_PRELOAD, with limits and faults that Soft-RoCE cannot emulate. It
// connects the processes of one host by cross-memory attach. Reads, and writes without immediate
// data, execute only after several polls. A violation of the verbs API aborts the process.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <hwloc/linux.h>
#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>

#include "mock_config.hpp"

#undef ibv_query_port
#undef ibv_reg_mr

namespace verbs_mock {
namespace {

void require(bool condition, const char* requirement) {
  if (condition) return;
  std::fprintf(stderr, "verbs mock: violated requirement: %s\n", requirement);
  std::abort();
}

std::nullptr_t fail_with(int error) {
  errno = error;
  return nullptr;
}

/// Mapped by the peers. A key is an index in `regions`, and a QP number is
/// `process id << index_bits | index in receive_queues`.
struct SharedState {
  static constexpr int descriptor = 900;
  static constexpr unsigned index_bits = 10;

  struct Region {
    std::uint64_t start, size;
    int access;
    const ibv_pd* domain;

    [[nodiscard]] bool allows_access(const ibv_pd* pair_domain, std::uint64_t address,
                                     std::uint64_t length, int required_access) const {
      return pair_domain == domain && address >= start && address + length <= start + size &&
             (access & required_access) == required_access;
    }
  };
  struct ReceiveQueue {
    bool is_allocated;
    std::atomic<bool> is_connected;
    ibv_mtu mtu;
    const ibv_pd* domain;
    std::size_t network;
    bool requires_grh;
    std::atomic<std::uint32_t> write_count, read_count;
    std::array<std::uint32_t, 256> immediates;
  };

  std::array<Region, 1 << 14> regions;
  std::array<ReceiveQueue, 1 << index_bits> receive_queues;
};

SharedState::ReceiveQueue& get_receive_queue(SharedState& shared, std::uint32_t number) {
  return shared.receive_queues[number % shared.receive_queues.size()];
}

struct Device : ibv_device {
  const DeviceConfig* config;
  std::size_t relaxed_byte_count = 0;
};

const DeviceConfig& get_config(ibv_context* context) {
  return *static_cast<Device*>(context->device)->config;
}

struct WorkRequest {
  ibv_send_wr request;
  ibv_sge bytes;
  std::vector<char> inline_data;
};

struct QueuePair : ibv_qp {
  ibv_qp_cap limits;
  ibv_qp_attr path;
  std::deque<WorkRequest> pending_requests;
  std::deque<std::uint64_t> receives;
  /// Requests that occupy the send queue, and those of them that have executed unsignaled.
  unsigned occupied_count, unsignaled_count;
  unsigned poll_count;
  unsigned arp_timeout_count;
  bool is_full_member;
  /// See DeviceConfig::delays_writes.
  std::vector<char> delayed_bytes;
  void* delayed_address;
};

struct CompletionQueue : ibv_cq {
  struct Entry {
    ibv_wc completion;
    QueuePair* pair;
    unsigned request_count;
  };
  std::vector<QueuePair*> pairs;
  std::deque<Entry> entries;
};

struct ProcessState {
  std::mutex mutex;
  std::map<pid_t, SharedState*> shared_states;
  std::size_t locked_size = 0;
  std::size_t request_count = 0;
  bool is_fork_initialized = false;
};

ProcessState& state = *new ProcessState;

/// Null if the process has exited.
SharedState* map_shared_state(pid_t process) {
  SharedState*& shared = state.shared_states[process];
  if (shared != nullptr) return shared;
  int file = -1;
  if (process == getpid()) {
    file = memfd_create("verbs mock", 0);
    require(ftruncate(file, sizeof(SharedState)) == 0 &&
                dup3(file, SharedState::descriptor, O_CLOEXEC) >= 0,
            "the shared state can be created");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  } else {
    const auto path =
        "/proc/" + std::to_string(process) + "/fd/" + std::to_string(SharedState::descriptor);
    file = open(path.c_str(), O_RDWR);
  }
  void* memory = mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return shared = memory == MAP_FAILED ? nullptr : static_cast<SharedState*>(memory);
}

SharedState& get_local_shared_state() { return *map_shared_state(getpid()); }

std::size_t get_memlock_limit() {
  return get_device_configs().empty() ? 0 : get_device_configs().front().memlock;
}

[[gnu::constructor]] void set_memlock_limit() {
  const rlimit limit{get_memlock_limit(), get_memlock_limit()};
  if (get_memlock_limit() != 0) setrlimit(RLIMIT_MEMLOCK, &limit);
}

std::size_t get_page_span(std::uint64_t start, std::uint64_t size) {
  const std::size_t page = getpagesize();
  return (start % page + size + page - 1) / page * page;
}

bool is_dropped(const QueuePair& pair, const WorkRequest& work) {
  const DeviceConfig& config = get_config(pair.context);
  const ibv_ah_attr& path = pair.path.ah_attr;
  if (config.link_down_at != 0 && ++state.request_count >= config.link_down_at) return true;
  if (config.drops_keepalives && work.request.opcode == IBV_WR_RDMA_WRITE && work.bytes.length == 0)
    return true;
  if (config.infiniband)
    return path.dlid == 0 || !(pair.is_full_member || config.has_full_member_peers);
  return split_string(config.gids, ';').at(path.grh.sgid_index).starts_with("fe80");
}

ibv_wc_status execute_request(QueuePair& pair, WorkRequest& work) {
  const auto peer = static_cast<pid_t>(pair.path.dest_qp_num >> SharedState::index_bits);
  SharedState* shared = map_shared_state(peer);
  if (shared == nullptr || is_dropped(pair, work)) return IBV_WC_RETRY_EXC_ERR;
  SharedState::ReceiveQueue& receive_queue = get_receive_queue(*shared, pair.path.dest_qp_num);
  if (!receive_queue.is_connected || receive_queue.network != get_config(pair.context).network ||
      (receive_queue.requires_grh && pair.path.ah_attr.is_global == 0)) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  if (const std::vector<char> bytes = std::move(pair.delayed_bytes); !bytes.empty()) {
    const iovec local{const_cast<char*>(bytes.data()), bytes.size()};
    const iovec remote{pair.delayed_address, bytes.size()};
    process_vm_writev(peer, &local, 1, &remote, 1, 0);
  }
  if (receive_queue.mtu != pair.path.path_mtu) return IBV_WC_REM_INV_REQ_ERR;

  const bool is_read = work.request.opcode == IBV_WR_RDMA_READ;
  const auto [address, size, key] = work.bytes;
  const auto [remote_address, remote_key] = work.request.wr.rdma;
  if (size > get_config(pair.context).max_message_size) return IBV_WC_LOC_LEN_ERR;
  if (size > 0) {
    iovec local{work.inline_data.data(), size};
    if (work.inline_data.empty()) {
      if (!get_local_shared_state().regions.at(key).allows_access(
              pair.pd, address, size, is_read ? IBV_ACCESS_LOCAL_WRITE : 0)) {
        return IBV_WC_LOC_PROT_ERR;
      }
      local.iov_base = reinterpret_cast<void*>(address);
    }
    const int required_access = is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    const SharedState::Region& region = shared->regions.at(remote_key);
    if (!region.allows_access(receive_queue.domain, remote_address, size, required_access)) {
      return IBV_WC_REM_ACCESS_ERR;
    }
    const iovec remote{reinterpret_cast<void*>(remote_address), size};
    if ((region.access & IBV_ACCESS_RELAXED_ORDERING) != 0)
      static_cast<Device*>(pair.context->device)->relaxed_byte_count += size;
    if (get_config(pair.context).delays_writes && work.request.opcode == IBV_WR_RDMA_WRITE) {
      const auto* bytes = static_cast<const char*>(local.iov_base);
      pair.delayed_bytes.assign(bytes, bytes + size);
      pair.delayed_address = remote.iov_base;
      return IBV_WC_SUCCESS;
    }
    const auto copy = is_read ? process_vm_readv : process_vm_writev;
    if (copy(peer, &local, 1, &remote, 1, 0) != size) return IBV_WC_RETRY_EXC_ERR;
  }
  if (work.request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    require(receive_queue.write_count - receive_queue.read_count < receive_queue.immediates.size(),
            "the ring of immediate data does not overflow");
    receive_queue.immediates[receive_queue.write_count % receive_queue.immediates.size()] =
        work.request.imm_data;
    ++receive_queue.write_count;
  }
  return IBV_WC_SUCCESS;
}

void execute_pending_requests(QueuePair& pair, bool include_delayed) {
  if (get_config(pair.context).is_silent) return;
  for (; !pair.pending_requests.empty(); pair.pending_requests.pop_front()) {
    WorkRequest& work = pair.pending_requests.front();
    const bool is_delayed =
        work.request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM && work.bytes.length > 0;
    if (is_delayed && !include_delayed) return;
    ibv_wc completion{};
    completion.wr_id = work.request.wr_id;
    completion.status = execute_request(pair, work);
    ++pair.unsignaled_count;
    if (completion.status != IBV_WC_SUCCESS || (work.request.send_flags & IBV_SEND_SIGNALED) != 0) {
      static_cast<CompletionQueue*>(pair.send_cq)
          ->entries.push_back({completion, &pair, pair.unsignaled_count});
      pair.unsignaled_count = 0;
    }
  }
}

int post_send(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** /*bad_request*/) {
  const std::lock_guard lock(state.mutex);
  auto& pair = *static_cast<QueuePair*>(handle);
  require(pair.state == IBV_QPS_RTS, "a queue pair is connected before it sends");
  for (; request != nullptr; request = request->next) {
    require(++pair.occupied_count <= pair.limits.max_send_wr, "the send queue does not overflow");
    WorkRequest work{*request, request->num_sge == 0 ? ibv_sge{} : *request->sg_list, {}};
    if ((request->send_flags & IBV_SEND_INLINE) != 0) {
      require(work.bytes.length <= pair.limits.max_inline_data, "inline data fits");
      const auto* data = reinterpret_cast<const char*>(work.bytes.addr);
      work.inline_data.assign(data, data + work.bytes.length);
    }
    pair.pending_requests.push_back(std::move(work));
  }
  execute_pending_requests(pair, false);
  return 0;
}

int post_recv(ibv_qp* handle, ibv_recv_wr* request, ibv_recv_wr** /*bad_request*/) {
  const std::lock_guard lock(state.mutex);
  auto& pair = *static_cast<QueuePair*>(handle);
  for (; request != nullptr; request = request->next) pair.receives.push_back(request->wr_id);
  require(pair.receives.size() <= pair.limits.max_recv_wr, "the receive queue does not overflow");
  return 0;
}

int poll_cq(ibv_cq* handle, int max_count, ibv_wc* completions) {
  const std::lock_guard lock(state.mutex);
  auto& queue = *static_cast<CompletionQueue*>(handle);
  for (QueuePair* pair : queue.pairs) {
    if (!pair->pending_requests.empty())
      execute_pending_requests(*pair, ++pair->poll_count % 4 == 0);
    SharedState::ReceiveQueue& receive_queue = get_receive_queue(
        *state.shared_states.at(static_cast<int>(pair->qp_num >> SharedState::index_bits)),
        pair->qp_num);
    for (; receive_queue.read_count != receive_queue.write_count && !pair->receives.empty();
         pair->receives.pop_front()) {
      ibv_wc completion{};
      completion.wr_id = pair->receives.front();
      completion.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
      completion.imm_data =
          receive_queue.immediates[receive_queue.read_count % receive_queue.immediates.size()];
      ++receive_queue.read_count;
      queue.entries.push_back({completion, pair, 0});
    }
  }
  require(queue.entries.size() <= static_cast<std::size_t>(queue.cqe),
          "the completion queue does not overflow");
  int count = 0;
  for (; count < max_count && !queue.entries.empty(); queue.entries.pop_front()) {
    completions[count++] = queue.entries.front().completion;
    queue.entries.front().pair->occupied_count -= queue.entries.front().request_count;
  }
  return count;
}

bool has_uninitialized_fields(const ibv_qp_attr& attributes) {
  const ibv_ah_attr& path = attributes.ah_attr;
  return (attributes.qkey | attributes.cur_qp_state | attributes.path_mig_state |
          attributes.cap.max_send_wr | attributes.alt_ah_attr.dlid | attributes.alt_pkey_index |
          attributes.alt_port_num | attributes.alt_timeout | attributes.rate_limit |
          path.src_path_bits | path.static_rate | path.grh.flow_label) != 0;
}

unsigned long get_pkey(const DeviceConfig& config, std::size_t index) {
  return std::stoul(split_string(config.pkeys, ';').at(index), nullptr, 16);
}

template <typename Object>
int destroy_object(Object* object) {
  delete object;
  return 0;
}

}  // namespace
}  // namespace verbs_mock

using namespace verbs_mock;

extern "C" {

int mlock2(const void* /*addr*/, size_t /*length*/, unsigned /*flags*/) noexcept {
  errno = ENOMEM;
  return get_memlock_limit() == 0 ? 0 : -1;
}

int hwloc_linux_read_path_as_cpumask(const char* path, hwloc_bitmap_t set) {
  if (std::string_view(path).find("/far/") == std::string_view::npos) return -1;
  return hwloc_bitmap_only(set, 8000);
}

ibv_fork_status ibv_is_fork_initialized() {
  return get_device_configs().front().old_kernel ? IBV_FORK_DISABLED : IBV_FORK_UNNEEDED;
}

int ibv_fork_init() {
  state.is_fork_initialized = true;
  return 0;
}

ibv_device** ibv_get_device_list(int* num_devices) {
  static auto& devices = *new std::deque<Device>;
  for (std::size_t i = devices.size(); i < get_device_configs().size(); ++i) {
    Device& device = devices.emplace_back();
    device.config = &get_device_configs()[i];
    device.transport_type = device.config->iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    device.config->name.copy(device.name, sizeof device.name - 1);
    ("uverbs" + std::to_string(i)).copy(device.dev_name, sizeof device.dev_name - 1);
  }
  // MPI's libraries call functions that are not mocked, so only LPF sees any device.
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  const bool is_lpf = std::string_view(caller.dli_fname).find("/lpf/") != std::string_view::npos;
  const std::size_t count = is_lpf ? devices.size() : 0;
  auto** list = new ibv_device*[count + 1]();
  for (std::size_t i = 0; i < count; ++i) list[i] = &devices[i];
  if (num_devices != nullptr) *num_devices = static_cast<int>(count);
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

ibv_context* ibv_open_device(ibv_device* device) {
  if (static_cast<Device*>(device)->config->no_access) return fail_with(EACCES);
  auto* context = new ibv_context{};
  context->device = device;
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  context->ops.poll_cq = poll_cq;
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  return context;
}

int ibv_close_device(ibv_context* context) {
  const Device& device = *static_cast<Device*>(context->device);
  if (device.config->prints_counts && device.relaxed_byte_count > 0) {
    std::fprintf(stderr, "verbs mock: %s moved %zu MiB\n", device.config->name.c_str(),
                 device.relaxed_byte_count >> 20);
  }
  return destroy_object(context);
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  *device_attr = {};
  device_attr->phys_port_cnt = 1;
  device_attr->max_qp_wr = device_attr->max_cqe = 1 << 20;
  device_attr->max_qp_rd_atom = device_attr->max_qp_init_rd_atom = 4;
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
  const DeviceConfig& config = get_config(context);
  auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = config.down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
  port.active_mtu = static_cast<ibv_mtu>(std::countr_zero(config.mtu) - 7);
  port.max_msg_sz = config.max_message_size;
  port.gid_tbl_len = static_cast<int>(split_string(config.gids, ';').size());
  port.link_layer = config.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  port.lid = config.infiniband ? 7 : 0;
  port.pkey_tbl_len = split_string(config.pkeys, ';').size();
  port.active_width = 2;
  port.active_speed = config.speed;
  port.flags = config.requires_grh ? IBV_QPF_GRH_REQUIRED : 0;
  return 0;
}

int ibv_query_pkey(ibv_context* context, uint8_t /*port_num*/, int index, __be16* pkey) {
  *pkey = htons(get_pkey(get_config(context), index));
  return 0;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t /*port_num*/, uint32_t gid_index,
                      ibv_gid_entry* entry, uint32_t /*flags*/, size_t /*entry_size*/) {
  const std::string text = split_string(get_config(context).gids, ';').at(gid_index);
  if (text == "-") return ENODATA;
  if (text == "!") return EINVAL;
  const bool is_v1 = text.starts_with("v1/");
  entry->gid_type = is_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  require(inet_pton(AF_INET6, &text[is_v1 ? 3 : 0], entry->gid.raw) == 1, "a GID is an address");
  return 0;
}

// A domain's handle counts its regions and queue pairs.
ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{context, 0}; }

int ibv_dealloc_pd(ibv_pd* pd) {
  require(pd->handle == 0, "regions and queue pairs are destroyed before their domain");
  return destroy_object(pd);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  const std::lock_guard lock(state.mutex);
  require(!get_config(pd->context).old_kernel || state.is_fork_initialized,
          "ibv_fork_init precedes ibv_reg_mr");
  const auto start = reinterpret_cast<std::uintptr_t>(addr);
  const std::size_t size = get_page_span(start, length);
  if (get_memlock_limit() != 0 && state.locked_size + size > get_memlock_limit())
    return fail_with(ENOMEM);
  const bool is_writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  if (madvise(static_cast<char*>(addr) - start % getpagesize(), size,
              is_writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) != 0) {
    return fail_with(EFAULT);
  }
  auto& regions = get_local_shared_state().regions;
  auto* region = std::find_if(regions.begin() + 1, regions.end(),
                              [](const SharedState::Region& each) { return each.size == 0; });
  if (region == regions.end()) return fail_with(ENOMEM);
  *region = {start, length, access, pd};
  state.locked_size += size;
  ++pd->handle;
  const auto key = static_cast<std::uint32_t>(region - regions.begin());
  return new ibv_mr{pd->context, pd, addr, length, 0, key, key};
}

int ibv_dereg_mr(ibv_mr* mr) {
  const std::lock_guard lock(state.mutex);
  SharedState::Region& region = get_local_shared_state().regions[mr->lkey];
  state.locked_size -= get_page_span(region.start, region.size);
  region = {};
  --mr->pd->handle;
  return destroy_object(mr);
}

// The channel never has an event, so a wait lasts until its timeout.
ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{context, eventfd(0, EFD_CLOEXEC), 0};
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  close(channel->fd);
  return destroy_object(channel);
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* /*cq_context*/,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  if (static_cast<std::size_t>(cqe) > get_config(context).max_cq_entries) return fail_with(EINVAL);
  auto* queue = new CompletionQueue{};
  queue->context = context;
  queue->cqe = cqe;
  return queue;
}

int ibv_destroy_cq(ibv_cq* cq) {
  require(static_cast<CompletionQueue*>(cq)->pairs.empty(),
          "queue pairs are destroyed before their completion queue");
  return destroy_object(static_cast<CompletionQueue*>(cq));
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const std::lock_guard lock(state.mutex);
  const ibv_qp_init_attr& attributes = *qp_init_attr;
  const DeviceConfig& config = get_config(pd->context);
  if (std::max(attributes.cap.max_send_wr, attributes.cap.max_recv_wr) > config.max_queue_depth)
    return fail_with(ENOMEM);
  if (attributes.cap.max_inline_data > config.max_inline_size || attributes.srq != nullptr ||
      attributes.sq_sig_all != 0) {
    return fail_with(EINVAL);
  }
  auto& receive_queues = get_local_shared_state().receive_queues;
  auto* receive_queue =
      std::ranges::find(receive_queues, false, &SharedState::ReceiveQueue::is_allocated);
  if (receive_queue == receive_queues.end()) return fail_with(ENOMEM);
  receive_queue->is_allocated = true;
  receive_queue->read_count = receive_queue->write_count = 0;
  auto* pair = new QueuePair{};
  pair->context = pd->context;
  pair->pd = pd;
  pair->send_cq = attributes.send_cq;
  pair->qp_num = static_cast<std::uint32_t>(getpid()) << SharedState::index_bits |
                 (receive_queue - receive_queues.begin());
  pair->limits = attributes.cap;
  static_cast<CompletionQueue*>(attributes.send_cq)->pairs.push_back(pair);
  ++pd->handle;
  return pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/) {
  std::unique_lock lock(state.mutex);
  const DeviceConfig& config = get_config(qp->context);
  if (has_uninitialized_fields(*attr) || attr->qp_state != qp->state + 1 ||
      attr->max_rd_atomic > 4) {
    return EINVAL;
  }
  auto& pair = *static_cast<QueuePair*>(qp);
  if (attr->qp_state == IBV_QPS_INIT)
    pair.is_full_member = get_pkey(config, attr->pkey_index) > 0x8000;
  if (attr->qp_state == IBV_QPS_RTR) {
    if (pair.arp_timeout_count++ < config.arp_timeouts) {
      lock.unlock();
      // The kernel blocks the caller for this long.
      sleep(1);
      return ETIMEDOUT;
    }
    if (attr->ah_attr.sl != config.service_level ||
        attr->ah_attr.grh.traffic_class != config.traffic_class) {
      return EINVAL;
    }
    if ((128U << attr->path_mtu) > config.mtu) return EINVAL;
    if (!config.infiniband && attr->ah_attr.is_global == 0) return EINVAL;
    pair.path = *attr;
    SharedState::ReceiveQueue& receive_queue =
        get_receive_queue(get_local_shared_state(), qp->qp_num);
    receive_queue.mtu = attr->path_mtu;
    receive_queue.domain = qp->pd;
    receive_queue.network = config.network;
    receive_queue.requires_grh = config.requires_grh;
    receive_queue.is_connected = true;
  }
  qp->state = attr->qp_state;
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const std::lock_guard lock(state.mutex);
  SharedState::ReceiveQueue& receive_queue =
      get_receive_queue(get_local_shared_state(), qp->qp_num);
  receive_queue.is_connected = receive_queue.is_allocated = false;
  std::erase(static_cast<CompletionQueue*>(qp->send_cq)->pairs, qp);
  --qp->pd->handle;
  return destroy_object(static_cast<QueuePair*>(qp));
}

}  // extern "C"
