"""A recorded program imports this by its short name, since it may have no Graphmind, or another one."""
