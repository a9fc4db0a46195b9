"""Runs PyTorch workloads on the first visible GPU, on request.

Each line of standard input is a request, and gets one line of JSON:

    time NAME SECONDS   runs a workload for that long, and gives its steps per second
    load NAME           starts a workload, which runs until the next request
"""
import json
import os
import select
import sys
import time

# A library may print to standard output, so the replies get a descriptor of their own.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def reply(**fields):
    print(json.dumps(fields), file=replies, flush=True)


try:
    import torch
except ImportError as error:
    reply(unavailable=str(error))
    sys.exit()
if torch.version.cuda is None:
    reply(unavailable="PyTorch %s was built without CUDA" % torch.__version__)
    sys.exit()

COPY_BYTES = int(sys.argv[1])
MATRIX_SIZE = 8192
DEVICE_COPY_BYTES = 512 << 20


def launches():
    value = torch.zeros(1, device="cuda")
    return lambda: value.add_(1)


def allocations():
    def step():
        torch.empty(32 << 20, dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()  # or else the next one would not reach the driver

    return step


def product(dtype):
    left = torch.randn(MATRIX_SIZE, MATRIX_SIZE, dtype=dtype, device="cuda")
    right = torch.randn_like(left)
    result = torch.empty_like(left)
    return lambda: torch.mm(left, right, out=result)


def whole_product(dtype):
    """Multiplies numbers like diag's, since power and so speed depend on the data."""
    left, right = (torch.randint(-31, 32, (MATRIX_SIZE, MATRIX_SIZE), device="cuda").to(dtype) for _ in range(2))
    result = torch.empty_like(left)
    return lambda: torch.mm(left, right.T, out=result)


def device_copies():
    source = torch.randint(256, (DEVICE_COPY_BYTES,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return lambda: target.copy_(source)


def copies(to_device):
    host = torch.empty(COPY_BYTES, dtype=torch.uint8, pin_memory=True)
    device = torch.empty(COPY_BYTES, dtype=torch.uint8, device="cuda")
    target, source = (device, host) if to_device else (host, device)
    return lambda: target.copy_(source, non_blocking=True)


# Each has what makes its step, and the number of steps between two waits for the GPU.
WORKLOADS = {
    "launches": (launches, 1000),
    "allocations": (allocations, 10),
    "fp16-product": (lambda: product(torch.float16), 10),
    "fp32-product": (lambda: product(torch.float32), 2),
    "fp16-whole-product": (lambda: whole_product(torch.float16), 10),
    "fp32-whole-product": (lambda: whole_product(torch.float32), 2),
    "d2d": (device_copies, 64),
    "h2d": (lambda: copies(True), 16),
    "d2h": (lambda: copies(False), 16),
}
steps = {}


def run(name, seconds):
    make_step, batch = WORKLOADS[name]
    if name not in steps:
        steps[name] = make_step()
    step = steps[name]
    count = 0
    start = time.perf_counter()
    while count == 0 or time.perf_counter() - start < seconds:
        for _ in range(batch):
            step()
        torch.cuda.synchronize()
        count += batch
    return count / (time.perf_counter() - start)


def loaded(library):
    with open("/proc/self/maps") as maps:
        return next((line.split(None, 5)[5].strip() for line in maps if "/" + library + ".so" in line), "")


def main():
    version = "PyTorch %s, CUDA %s, %s" % (torch.__version__, torch.version.cuda, torch.cuda.get_device_name(0))
    reply(version=version, cublas=loaded("libcublas"), nccl=loaded("libnccl"))
    for line in iter(sys.stdin.readline, ""):
        verb, name, *arguments = line.split()
        run(name, 0)  # the first steps allocate, and load kernels
        if verb == "time":
            seconds = float(arguments[0])
            run(name, seconds / 5)  # the clocks settle
            reply(steps_per_second=run(name, seconds))
        else:
            reply()
            while not select.select([sys.stdin], [], [], 0)[0]:
                run(name, 0)


main()
