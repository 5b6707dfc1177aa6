//! Misuse that must not compile, each case for its own reason: `cargo test --test misuse`.
//!
//! After a new compiler rewords a message, run it with `TRYBUILD=overwrite` and read the diff.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
