"""Where untrusted code runs. The only package that knows Docker."""
