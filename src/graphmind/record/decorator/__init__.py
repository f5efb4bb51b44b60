"""`graphmind.tool`, which records the calls of a function and lets breakpoints pause them."""
