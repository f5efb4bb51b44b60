"""Importing the assistants' transcripts. What a record means is known only in `graphmind.assistants`."""
