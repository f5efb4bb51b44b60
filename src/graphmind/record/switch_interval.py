"""Getting the recorder's thread its share of an interpreter that the host keeps busy."""

# In seconds.
SHORT_SWITCH_INTERVAL = 0.0001
