"""Ops that no core will ever run, unlike those that merely lack a reader."""

from onnx import NodeProto

from pimdsl.frontend.opsets import domain_of

_BY_REASON = {
    "sorts": "TopK",
    "gives a result whose size depends on the values": "NonMaxSuppression NonZero Unique",
    "draws random numbers": "Multinomial Bernoulli RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike",
    "decodes in a loop that depends on the values": "BeamSearch GreedySearch Sampling "
    "WhisperBeamSearch",
    "works on text or files": "StringConcat StringNormalizer StringSplit RegexFullMatch "
    "TfIdfVectorizer ImageDecoder",
    "builds a dictionary": "ZipMap",
}
_REASONS = {op: reason for reason, ops in _BY_REASON.items() for op in ops.split()}

_CLASSICAL = "ai.onnx.ml"


def host_fault(proto: NodeProto) -> str | None:
    """Why this op belongs on the host, if it does."""
    domain = domain_of(proto.domain)
    reason = _REASONS.get(proto.op_type) if domain in ("", _CLASSICAL, "com.microsoft") else None
    if not reason and domain == _CLASSICAL:
        reason = "is no part of a neural network"
    return reason and f"it {reason}, so it belongs on the host"
