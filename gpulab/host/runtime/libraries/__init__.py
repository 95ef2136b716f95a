"""NVIDIA's libraries, as a program calls them from the host: cuBLAS and cuRAND.

NumPy does a call's work, so it has no kernel to check or profile, and its time is estimated from peak rates.
"""
