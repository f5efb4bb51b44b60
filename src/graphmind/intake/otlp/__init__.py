"""OTLP export requests, in protobuf or JSON."""

from graphmind.intake.otlp.json_encoding import from_document, from_json, signal_of
from graphmind.intake.otlp.protobuf_encoding import from_protobuf
from graphmind.intake.otlp.received import ExportRequest, Signal

__all__ = ["ExportRequest", "Signal", "from_document", "from_json", "from_protobuf", "signal_of"]
