import signal

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C need it, as do the processes they start.
signal.signal(signal.SIGINT, signal.default_int_handler)
