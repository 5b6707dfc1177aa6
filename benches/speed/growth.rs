//! Costs that must not grow with the number of live objects.

pub fn cases() -> Vec<crate::Case> {
    Vec::new()
}
