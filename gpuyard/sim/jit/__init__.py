"""All that knows Numba's insides: the decorators, the linker, the cache and the state's type."""
