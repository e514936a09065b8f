/**
 * @file
 * LPF for C++17: sections are lambdas, slots are typed, capacity is managed, errors are exceptions.
 * The rules of a superstep are those of lpf/core.h. Collectives need `-llpf_hl`.
 *
 * Include this header, not its parts. Start reading at lpf::run() and lpf::Section.
 */
#ifndef LPF_LPF_HPP
#define LPF_LPF_HPP

#include <lpf/error.hpp>
#include <lpf/group.hpp>
#include <lpf/plan.hpp>
#include <lpf/queue.hpp>
#include <lpf/run.hpp>
#include <lpf/section.hpp>
#include <lpf/slot.hpp>

#undef LPF_INLINE

#endif
