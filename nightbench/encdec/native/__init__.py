"""The native CPU kernel: its C source, its compiler and its runner."""
