pub const TESTS: &[crate::support::harness::Test] = &[];
