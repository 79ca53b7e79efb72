"""Our knowledge of NVML against NVIDIA's header and stub library: `make nvml-header test`."""
import ctypes
import os
import re
import unittest
from pathlib import Path

from tests.nvidia_tree import NvidiaNode
from tests.support import REPO, Case

PREFIX = Path(os.environ.get("NVML_PREFIX", "/nonexistent"))
HEADER = next(PREFIX.glob("targets/*/include/nvml.h"), None)
STUB = PREFIX / "lib/stubs/libnvidia-ml.so"


@unittest.skipUnless(HEADER, "no nvml.h: run `make nvml-header`, or set NVML_DIR")
class Header(Case):
    def test_layouts_numbers_and_parameters(self):
        self.run_program("cc", "-fsyntax-only", "-I", REPO, "-I", HEADER.parent,
                         REPO / "tests/nvidia/layout.c")

    def test_every_function_that_we_load_exists(self):
        names = re.findall(r'"(nvml\w+)"', (REPO / "capture/sources/nvidia/library.c").read_text())
        self.assertGreater(len(names), 20)
        library = ctypes.CDLL(str(STUB))
        self.assertEqual([name for name in names if not hasattr(library, name)], [])

    def test_the_stub_is_loaded_and_its_refusal_explained(self):
        node = NvidiaNode(self.tree())
        node.tree.link("stand-in/libnvidia-ml.so.1", STUB)
        self.assertIn("NVML error 9",
                      self.rec("--root", node.tree.path, "--list", env=node.env()).stdout)
