from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="layers",
    packages=["layers"],
    ext_modules=[CUDAExtension("layers._C", ["csrc/bindings.cpp", "csrc/kernels.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
