"""Builds each kernel in csrc/ as a module of wfst_asr._kernels."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# WFST_ASR_CHECKED=1 turns on bounds checks, for testing.
checked = os.environ.get("WFST_ASR_CHECKED") == "1"
sources = Path("csrc")

setup(
    ext_modules=cythonize(
        [
            Extension(
                f"wfst_asr._kernels.{source.stem}",
                [str(source)],
                include_dirs=[str(sources)],
                depends=[str(header) for header in sorted(sources.glob("*.h"))],
                extra_compile_args=["-O3", "-g0", "-fno-math-errno", "-fno-strict-aliasing"],
            )
            for source in sorted(sources.glob("*.pyx"))
        ],
        build_dir="build/checked" if checked else "build/cython",
        include_path=[str(sources)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
