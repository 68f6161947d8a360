"""The programs that suites launch. Each runs in a process of its own."""
