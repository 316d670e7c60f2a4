"""The array API's inspection object and constants."""

__all__: list[str] = []
