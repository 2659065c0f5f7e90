import gc
import os
import signal

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C need it, as do the processes they start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The test processes fill the cores, so a library's idle threads would only spin.
for library in ("OMP", "OPENBLAS"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def pytest_collection_finish():
    # Going through the modules and the collected tests again and again takes a twentieth of the time.
    gc.freeze()
    gc.set_threshold(20_000)
