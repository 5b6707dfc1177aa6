//! Maps, reductions, and whole jobs that are written with expressions.

pub fn cases() -> Vec<crate::Case> {
    Vec::new()
}
