//! A kernel cannot store through a pointer that is only read.

#![allow(unused)]

#[path = "../../src/codegen/mod.rs"]
mod codegen;
#[path = "../../src/shape/format.rs"]
mod shape;

use codegen::*;

fn misuse(k: Kernel) {
    k.array::<u32, Input>().store(&[k.block()], k.always());
}

fn main() {}
