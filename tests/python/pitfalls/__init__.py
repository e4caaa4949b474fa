"""The kinds of fault that users report against array compilers, each as a test."""
