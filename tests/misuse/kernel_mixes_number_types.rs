//! A kernel cannot add numbers of different types.

#![allow(unused)]

#[path = "../../src/codegen/mod.rs"]
mod codegen;
#[path = "../../src/shape/format.rs"]
mod shape;

use codegen::*;

fn misuse(k: Kernel) {
    let _ = k.parameter::<f32>() + k.parameter::<f64>();
}

fn main() {}
