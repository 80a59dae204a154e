"""Multi-scale deformable attention (Zhu et al., 2021): Triton on CUDA, numba on the CPU."""

from mapkit.kernels.attention import deformable_attention, fused_deformable_attention
from mapkit.kernels.reference import reference_attention

__all__ = ["deformable_attention", "fused_deformable_attention", "reference_attention"]
