/* What the macros of the debug layer's core.h call. Include that instead. */
#ifndef LPF_DEBUG_CALLS_H
#define LPF_DEBUG_CALLS_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lpf_plan;

lpf_err_t lpf_debug_exec(const char* file, int line, lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd,
                         lpf_args_t args);
lpf_err_t lpf_debug_hook(const char* file, int line, lpf_init_t init, lpf_spmd_t spmd,
                         lpf_args_t args);
lpf_err_t lpf_debug_rehook(const char* file, int line, lpf_t ctx, lpf_spmd_t spmd, lpf_args_t args);
lpf_err_t lpf_debug_register_global(const char* file, int line, lpf_t ctx, void* pointer,
                                    size_t size, lpf_memslot_t* memslot);
lpf_err_t lpf_debug_register_local(const char* file, int line, lpf_t ctx, void* pointer,
                                   size_t size, lpf_memslot_t* memslot);
lpf_err_t lpf_debug_deregister(const char* file, int line, lpf_t ctx, lpf_memslot_t memslot);
lpf_err_t lpf_debug_allocate_global(const char* file, int line, lpf_t ctx, size_t size,
                                    void** pointer, lpf_memslot_t* slot);
lpf_err_t lpf_debug_allocate_buffer(const char* file, int line, lpf_t ctx, size_t size,
                                    int is_sparse, void** pointer, lpf_memslot_t* slot);
lpf_err_t lpf_debug_free_global(const char* file, int line, lpf_t ctx, lpf_memslot_t slot);
lpf_err_t lpf_debug_put(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                        size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                        size_t dst_offset, size_t size, lpf_msg_attr_t attr);
lpf_err_t lpf_debug_get(const char* file, int line, lpf_t ctx, lpf_pid_t src_pid,
                        lpf_memslot_t src_slot, size_t src_offset, lpf_memslot_t dst_slot,
                        size_t dst_offset, size_t size, lpf_msg_attr_t attr);
lpf_err_t lpf_debug_sync(const char* file, int line, lpf_t ctx, lpf_sync_attr_t attr);
lpf_err_t lpf_debug_probe(const char* file, int line, lpf_t ctx, lpf_machine_t* params);
lpf_err_t lpf_debug_resize_memory_register(const char* file, int line, lpf_t ctx, size_t max_regs);
lpf_err_t lpf_debug_resize_message_queue(const char* file, int line, lpf_t ctx, size_t max_msgs);
lpf_err_t lpf_debug_multicast(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                              size_t src_offset, lpf_pid_t pid_count, lpf_memslot_t dst_slot,
                              size_t dst_offset, size_t size);
lpf_err_t lpf_debug_plan_begin_capture(const char* file, int line, lpf_t ctx);
lpf_err_t lpf_debug_plan_end_capture(const char* file, int line, lpf_t ctx, struct lpf_plan** plan);
lpf_err_t lpf_debug_plan_cancel_capture(const char* file, int line, lpf_t ctx);
lpf_err_t lpf_debug_plan_start(const char* file, int line, lpf_t ctx, struct lpf_plan* plan);
lpf_err_t lpf_debug_plan_test(const char* file, int line, lpf_t ctx, struct lpf_plan* plan,
                              int* done);
lpf_err_t lpf_debug_plan_wait(const char* file, int line, lpf_t ctx, struct lpf_plan* plan);
lpf_err_t lpf_debug_plan_destroy(const char* file, int line, lpf_t ctx, struct lpf_plan* plan);
lpf_err_t lpf_debug_counting_sync_per_slot(const char* file, int line, lpf_t ctx,
                                           lpf_sync_attr_t attr, lpf_memslot_t slot,
                                           size_t expected_sent, size_t expected_rcvd);
lpf_err_t lpf_debug_sync_per_slot(const char* file, int line, lpf_t ctx, lpf_sync_attr_t attr,
                                  lpf_memslot_t slot);
lpf_err_t lpf_debug_get_rcvd_msg_count_per_slot(const char* file, int line, lpf_t ctx,
                                                size_t* count, lpf_memslot_t slot);
lpf_err_t lpf_debug_get_sent_msg_count_per_slot(const char* file, int line, lpf_t ctx,
                                                size_t* count, lpf_memslot_t slot);
lpf_err_t lpf_debug_get_rcvd_msg_count(const char* file, int line, lpf_t ctx, size_t* count);
lpf_err_t lpf_debug_get_sent_msg_count(const char* file, int line, lpf_t ctx, size_t* count);
lpf_err_t lpf_debug_flush_sent(const char* file, int line, lpf_t ctx);
lpf_err_t lpf_debug_flush_received(const char* file, int line, lpf_t ctx);
lpf_err_t lpf_debug_lock_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                              size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                              size_t dst_offset, size_t size, lpf_msg_attr_t attr);
lpf_err_t lpf_debug_unlock_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                                size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                                size_t dst_offset, size_t size, lpf_msg_attr_t attr);
lpf_err_t lpf_debug_noc_resize_memory_register(const char* file, int line, lpf_t ctx,
                                               size_t max_regs);
lpf_err_t lpf_debug_noc_register(const char* file, int line, lpf_t ctx, void* pointer, size_t size,
                                 lpf_memslot_t* memslot);
lpf_err_t lpf_debug_noc_deregister(const char* file, int line, lpf_t ctx, lpf_memslot_t memslot);
lpf_err_t lpf_debug_noc_serialize_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t slot,
                                       char** buff, size_t* buff_size);
lpf_err_t lpf_debug_noc_deserialize_slot(const char* file, int line, lpf_t ctx, char* buff,
                                         lpf_memslot_t slot);
lpf_err_t lpf_debug_abort(const char* file, int line, lpf_t ctx);

#ifdef __cplusplus
}
#endif

#endif
