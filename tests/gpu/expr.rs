//! Expressions, maps and reductions.

pub const TESTS: &[crate::support::harness::Test] = &[];
