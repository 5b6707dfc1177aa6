//! Element-wise work and reductions, written as Rust closures.
