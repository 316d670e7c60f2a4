"""From a call to nodes: running a function on placeholders, and remembering its plan."""
