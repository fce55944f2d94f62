"""The smallest ELF files that kmod, ldconfig and NVIDIA's toolkit take for the real ones."""
import functools
import tempfile
from pathlib import Path

from harness import cache


def assemble(source, *link_options):
    with tempfile.TemporaryDirectory() as work:
        Path(work, "a.s").write_text(source)
        cache.run("as", "-o", f"{work}/a.o", f"{work}/a.s")
        if link_options:
            cache.run("ld", *link_options, "-o", f"{work}/a.so", f"{work}/a.o")
        return Path(work, "a.so" if link_options else "a.o").read_bytes()


@functools.cache
def kernel_module(needs="", exports="", **info):
    """It has a .modinfo section, and one symbol that it needs or that it exports."""
    text = "".join(f"{key}={value}\\0" for key, value in {**info, "gpusim_needs": needs}.items())
    return assemble(
        f'.section .modinfo,"a"\n.ascii "{text}"\n.text\n.globl init_module\ninit_module:\n'
        + (f".data\n.quad {needs}\n" if needs else "")
        + (f'.section __ksymtab_strings,"a"\n.asciz "{exports}"\n' if exports else ""))


@functools.cache
def library(soname):
    return assemble("", "-shared", f"-soname={soname}")
