lpf_add_layer(lpf_core STATIC
  async_link.cpp
  async_messages.cpp
  async_slots.cpp
  context.cpp
  context_async.cpp
  context_plans.cpp
  control_channel.cpp
  copy_list.cpp
  device_rendezvous.cpp
  device_staging.cpp
  endpoint.cpp
  exchange.cpp
  failure_report.cpp
  message_queue.cpp
  packet_builder.cpp
  plan_table.cpp
  progress_thread.cpp
  relay_schedule.cpp
  rendezvous.cpp
  schedule.cpp
  schedule_builder.cpp
  side_channel.cpp
  slot_table.cpp
  staging_pipeline.cpp
  superstep.cpp
  LINK lpf_transport lpf_gpu)
