"""The part that runs beside the web server: log lines in, ring segments out.

The commands and file formats are the public interface. In Python, only `__version__` is.
"""

__version__ = "2.0.0"
__all__ = ["__version__"]
