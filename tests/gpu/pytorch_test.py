"""pytorch_test.py LIBLPF: puts between PyTorch tensors of two threads, with each of its allocators."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import traceback
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

ALLOCATOR_CONFIGURATIONS = ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]


class Arguments(ctypes.Structure):
    _fields_ = [(f"field_{index}", c_size_t) for index in range(6)]


def exchange_tensors(lpf, torch, context, pid):
    def call(name, *arguments):
        assert getattr(lpf, name)(context, *arguments) == 0, name

    call("lpf_resize_memory_register", c_size_t(1))
    call("lpf_resize_message_queue", c_size_t(2))
    call("lpf_sync", c_int(0))
    for count in (1, 1000, 3_000_001):
        with torch.cuda.stream(torch.cuda.Stream()):
            # A view, so the slot starts inside a block of the allocator.
            tensor = torch.zeros(2 * count + 3, dtype=torch.int32, device="cuda")[3:]
            slot = c_size_t()
            call("lpf_register_global", c_void_p(tensor.data_ptr()), c_size_t(8 * count), byref(slot))
            call("lpf_sync", c_int(0))
            assert lpf.lpf_gpu_device_of(context, slot) == 0
            values = torch.arange(count, dtype=torch.int32, device="cuda")
            tensor[:count] = values + pid + 1
            size = c_size_t(4 * count)
            call("lpf_put", slot, c_size_t(0), c_uint(1 - pid), slot, size, size, c_int(0))
            call("lpf_sync", c_int(0))
            assert torch.equal(tensor[count:], values + 2 - pid), count
            call("lpf_deregister", slot)
            call("lpf_sync", c_int(0))


def run_section(library_path):
    lpf = ctypes.CDLL(library_path)
    import torch

    torch.cuda.init()
    finished_pids = []

    @ctypes.CFUNCTYPE(None, c_void_p, c_uint, c_uint, Arguments)
    def run_process(context, pid, _process_count, _arguments):
        try:
            exchange_tensors(lpf, torch, c_void_p(context), pid)
            finished_pids.append(pid)
        except Exception:
            traceback.print_exc()

    assert lpf.lpf_exec(c_void_p.in_dll(lpf, "LPF_ROOT"), c_uint(2), run_process, Arguments()) == 0
    assert sorted(finished_pids) == [0, 1]


if importlib.util.find_spec("torch") is None:
    print("Skipped: PyTorch is not installed")
    sys.exit(77)
if len(sys.argv) > 2:
    run_section(sys.argv[1])
else:
    for configuration in ALLOCATOR_CONFIGURATIONS:
        environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": configuration, "LPF_MAX_PROCS": "2"}
        subprocess.run([sys.executable, *sys.argv, "child"], env=environment, check=True)
