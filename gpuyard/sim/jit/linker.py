"""Numba pipelines that leave a kernel as LLVM's intermediate code, and link it into each entry.

Numba would optimise each kernel, with all that it calls, and make machine code of it, which only
an entry's copy ever runs. That work grows with the square of the depth of the calls.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba would set up the passes for every function that is merely declared, too."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Callers link `_shared_module`. The machine code is of `_final_module`, and Numba needs
        nothing from it but the variables in which it notes each function's environment."""
        code: Any = self._final_module  # type: ignore[has-type]
        for function in code.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        stub, pointer = self._codegen._create_empty_module(self.name), ir.IntType(8).as_pointer()
        for variable in code.global_variables:
            if variable.linkage == binding.Linkage.common:
                kept = ir.GlobalVariable(stub, pointer, variable.name)
                kept.linkage, kept.initializer = "common", pointer(None)
        self._shared_module, self._final_module = code, binding.parse_assembly(str(stub))


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Its copies of the kernels are private, so LLVM may change how they are called."""
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class EntryCompiler(Compiler):
    library: type[_Library] = _EntryLibrary

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class KernelCompiler(EntryCompiler):
    library = _KernelLibrary
