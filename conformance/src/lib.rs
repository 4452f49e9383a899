//! Runs the conformance cases against the real binaries.
