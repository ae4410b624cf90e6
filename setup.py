"""Builds each kernel in csrc/ as a module of wfst_asr._kernels."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# For testing: WFST_ASR_CHECKED=1 turns on bounds checks, and WFST_ASR_SANITIZED=1 adds the address
# and undefined-behaviour sanitizers to them. scripts/fuzz.py says how to run such a build.
sanitized = os.environ.get("WFST_ASR_SANITIZED") == "1"
checked = sanitized or os.environ.get("WFST_ASR_CHECKED") == "1"
sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if sanitized else []
tuning = ["-O1", "-g1", "-fno-omit-frame-pointer"] if sanitized else ["-O3", "-g0"]
sources = Path("csrc")

setup(
    ext_modules=cythonize(
        [
            Extension(
                f"wfst_asr._kernels.{source.stem}",
                [str(source)],
                include_dirs=[str(sources)],
                depends=[str(header) for header in sorted(sources.glob("*.h"))],
                extra_compile_args=[
                    *tuning,
                    *sanitizers,
                    "-fno-math-errno",
                    "-fno-strict-aliasing",
                ],
                extra_link_args=sanitizers,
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
