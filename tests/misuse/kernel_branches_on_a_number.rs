//! A kernel branches only on a predicate.

#![allow(unused)]

#[path = "../../src/codegen/mod.rs"]
mod codegen;
#[path = "../../src/shape/format.rs"]
mod shape;

use codegen::*;

fn misuse(k: Kernel) {
    k.when(k.block(), || k.barrier());
}

fn main() {}
