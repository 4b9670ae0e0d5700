"""What a port needs in Python files: build settings, ctypes loads and CUDA source in strings."""

import re

# libcst rewrites a fifth of a megabyte a second, so it sees only files that pass this test.
_SIGNS = tuple(
    re.compile(sign)
    for sign in (
        rb"nvcc|-gencode|-use_fast_math|-expt-|-arch=sm_",
        rb"CUDA_(?:HOME|PATH|ROOT)|/usr/local/cuda|CUDAExtension",
        rb"""["'](?:-l)?(?:cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|nvrtc)(?:_static|Lt)?["']""",
        rb"""lib(?:cu|nv|nccl)[\w-]*\.so|find_library\(\s*["'](?:cu|nv|nccl)""",
        rb"""libraries\W{1,9}(?:["'][\w-]+["'],\s*){0,20}["'](?:cuda|nccl)["']""",
        rb"load_inline|RawKernel|RawModule|SourceModule|ElementwiseKernel|ReductionKernel",
    )
)


def may_need_porting(text: bytes) -> bool:
    return any(sign.search(text) for sign in _SIGNS)
