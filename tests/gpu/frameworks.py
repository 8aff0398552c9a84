"""Usage: frameworks.py [MODULE]

Prints the versions of Python and of the frameworks that the checks use. With MODULE, it fails and
says why unless that one is installed with CUDA support. It imports none of them, which is slow.
"""

import importlib.util
import platform
import sys
from pathlib import Path

# For each framework, a file or directory that only a build for CUDA puts beside the package.
SIGN_OF_CUDA = {
    "torch": "torch/lib/libtorch_cuda.so",
    "cupy": "cupy",
    "jax": "jax_plugins/xla_cuda*",
    "numba": "numba",
    "tensorflow": "tensorflow",
}


def site_directory(module):
    spec = importlib.util.find_spec(module)
    return Path(spec.origin).parents[1] if spec and spec.origin else None


def version(module):
    for record in sorted(site_directory(module).glob(f"{module}*.dist-info")):
        name, _, number = record.stem.partition("-")
        if name == module or name.startswith(f"{module}_cuda"):
            return number
    return "(version unknown)"


def require(module):
    site = site_directory(module)
    if not site:
        sys.exit(f"{module} is not installed")
    # Conda keeps the libraries in the environment's lib/.
    in_conda = module == "torch" and any(site.glob("../../libtorch_cuda.so"))
    if not in_conda and not any(site.glob(SIGN_OF_CUDA[module])):
        sys.exit(f"{module} is installed without CUDA support")


if __name__ == "__main__":
    if sys.argv[1:]:
        require(sys.argv[1])
    else:
        found = [
            f"{name} {version(name)}" for name in SIGN_OF_CUDA if site_directory(name)
        ]
        print(", ".join([f"Python {platform.python_version()}", *found]))
