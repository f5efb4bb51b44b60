"""Small things that many parts need, once each. Hooks use them, so each module imports little and this one nothing."""
