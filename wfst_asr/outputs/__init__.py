"""Transcripts as files: text, CTM, JSON, subtitles and TextGrids (docs/outputs.md)."""

from wfst_asr.outputs.writer import FORMATS, TranscriptWriter, transcript_writer

__all__ = ["FORMATS", "TranscriptWriter", "transcript_writer"]
