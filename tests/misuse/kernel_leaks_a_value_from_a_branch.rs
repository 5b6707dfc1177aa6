//! A value that only some threads have cannot leave its branch.

#![allow(unused)]

#[path = "../../src/codegen/mod.rs"]
mod codegen;
#[path = "../../src/shape/format.rs"]
mod shape;

use codegen::*;

fn misuse(k: Kernel) {
    let mut value = k.block();
    k.when(value.equals(0), || value = value + 1);
}

fn main() {}
