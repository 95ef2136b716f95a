"""The CUDA runtime API, carried out for one program.

Work is done at the call that queues it, which is always an order that CUDA allows. Only the schedule knows that a GPU
would have done it later. Each module enters its calls in api.HANDLERS, and dispatch.py looks them up.
"""
