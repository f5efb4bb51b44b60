"""Finding credentials in text. Runs mask them, and the memory refuses them.

The rules are our own. Libraries that scan repositories look for vendors' keys a line at a time, and miss most passwords
in settings and source code: see the figures in docs/performance.md.
"""

from graphmind.redaction.scan import credentials_in, holds_credential, mask_text, may_hold_secret
from graphmind.redaction.values import MASK

__all__ = ["MASK", "credentials_in", "holds_credential", "mask_text", "may_hold_secret"]
