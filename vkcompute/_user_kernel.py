"""Users' own shaders."""

__all__: list[str] = []
