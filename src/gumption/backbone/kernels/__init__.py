"""What lies between the matrix products on a CPU, each in one pass over memory, compiled by numba.

torch takes a pass for every operator, which in int8 costs as much as the products do. Each kernel
has a differentiable torch form beside its caller, and the tests hold it to that. A row's result
never depends on the other rows.
"""
