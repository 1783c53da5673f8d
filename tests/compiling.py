"""What tests that call a compiler themselves give it."""

from index64.backends.cuda.build.recipes import CUDA_STAND_INS
from index64.emulator import device, library

# What a compiler needs to read the host's CUDA headers.
STAND_IN_FLAGS = [f"-I{CUDA_STAND_INS}", f"-I{library.INCLUDE}", *device.compiler_flags()]
