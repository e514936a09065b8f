/**
 * @file
 * lpf/core.h with the debug layer: put this header's parent directory first on the include path.
 *
 * Every call of the core then checks its arguments, the capacities and the rules of a superstep. A
 * violation prints the caller's file and line, the process and the reason on standard error, and
 * ends the job with status 6; an unknown context, or bad arguments to lpf_hook(), raise SIGABRT.
 * A program without violations behaves as it does without the layer.
 *
 * All code that uses one context should be built alike.
 */
#ifndef LPF_DEBUG_CORE_H
#define LPF_DEBUG_CORE_H

/* The installed tree has this file one level deeper than the source tree. */
#if __has_include("../../core.h")
#include "../../core.h"
#else
#include "../../lpf/core.h"
#endif

#include <lpf/abort.h>

#include "calls.h"

#define lpf_exec(...) lpf_debug_exec(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_hook(...) lpf_debug_hook(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_rehook(...) lpf_debug_rehook(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_register_global(...) lpf_debug_register_global(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_register_local(...) lpf_debug_register_local(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_deregister(...) lpf_debug_deregister(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_put(...) lpf_debug_put(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get(...) lpf_debug_get(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_multicast(...) lpf_debug_multicast(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_sync(...) lpf_debug_sync(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_probe(...) lpf_debug_probe(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_resize_memory_register(...) \
  lpf_debug_resize_memory_register(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_resize_message_queue(...) \
  lpf_debug_resize_message_queue(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_counting_sync_per_slot(...) \
  lpf_debug_counting_sync_per_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_sync_per_slot(...) lpf_debug_sync_per_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get_rcvd_msg_count_per_slot(...) \
  lpf_debug_get_rcvd_msg_count_per_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get_sent_msg_count_per_slot(...) \
  lpf_debug_get_sent_msg_count_per_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get_rcvd_msg_count(...) lpf_debug_get_rcvd_msg_count(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get_sent_msg_count(...) lpf_debug_get_sent_msg_count(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_flush_sent(...) lpf_debug_flush_sent(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_flush_received(...) lpf_debug_flush_received(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_lock_slot(...) lpf_debug_lock_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_unlock_slot(...) lpf_debug_unlock_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_abort(...) lpf_debug_abort(__FILE__, __LINE__, __VA_ARGS__)

#endif
